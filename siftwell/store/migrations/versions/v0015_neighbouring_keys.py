"""Numbered ids get neighbouring keys, and stored rows are looked up by their review's key."""

import sqlalchemy as sa
from alembic import op

from siftwell.store.migrations.sql_0011.spelling import is_row, numbered_key, prepare_spelling, xor

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    connection = op.get_bind()
    indexes = {index["name"] for index in sa.inspect(connection).get_indexes("reviews")}
    if "reviews_identity_idx" in indexes:  # An upgrade from a release got all this from 0011.
        return
    sql = prepare_spelling(connection)
    op.drop_index("reviews_digest_idx")
    of_entry = numbered_key(sql, "source", "review_entries")
    digest = xor(xor("digest", "old_key"), "new_key")
    for statement in (
        f"""CREATE TEMPORARY TABLE rekeyed AS SELECT * FROM (
              SELECT job_number * 4294967296 + position AS stored_row, review_key AS old_key,
                     {numbered_key(sql, "source", "reviews")} AS new_key
              FROM reviews JOIN (SELECT number, source FROM jobs UNION ALL
                                 SELECT number, source FROM pruned_jobs) AS origins
                ON number = job_number
              WHERE review_key IS NOT NULL) AS both_keys WHERE new_key <> old_key""",
        "ANALYZE rekeyed",
        f"""UPDATE reviews SET review_key = new_key, digest = {digest}
            FROM rekeyed WHERE {is_row("reviews", "stored_row")}""",
        """UPDATE source_reviews SET review_key = new_key FROM rekeyed
           WHERE review_key = old_key AND source_reviews.stored_row = rekeyed.stored_row""",
        f"UPDATE review_entries SET review_key = {of_entry} WHERE review_key <> {of_entry}",
        "DROP TABLE rekeyed",
    ):
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
    where = sa.text("digest IS NOT NULL")
    op.create_index(
        "reviews_identity_idx",
        "reviews",
        ["review_key", "digest", "details"],
        postgresql_where=where,
        sqlite_where=where,
    )
