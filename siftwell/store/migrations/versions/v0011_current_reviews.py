"""Each source's current reviews; text in `reviews` alone; erasure marks that are only hashes.

Scores and queued texts whose jobs were pruned become stored rows again. It all happens in SQL,
in the upgrade's one transaction, so an interruption leaves the database as it was.
"""

import re
from hashlib import sha256
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from siftwell.errors import ConflictError

revision = "0011"
down_revision = "0010"

_TIME = sa.DateTime(timezone=True)
_PARSED_JSON = sa.JSON().with_variant(JSONB, "postgresql")

_NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "jobs": {"kept_types": sa.Text, "is_snapshot": sa.Boolean},
    "reviews": {
        "date": sa.Date,
        "stars": sa.Double,
        **dict.fromkeys(("review_key", "digest", "details"), sa.BigInteger),
        "is_erased": sa.Boolean,
    },
    "scores": {"p_neutral": sa.Double, "language": sa.Text},
    "review_entries": {"review_key": sa.BigInteger},
    "verdicts": {"source": sa.Text, "given_id": sa.Text, "aspects": sa.JSON},
}

# The first eight bytes of a text's SHA-256, as a little-endian number.
_HASH_ON_POSTGRESQL = f"""
CREATE FUNCTION pg_temp.hash_text(given text) RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE hash bytea := sha256(convert_to(given, 'UTF8'));
BEGIN
  RETURN {" | ".join(f"(CAST(get_byte(hash, {at}) AS bigint) << {8 * at})" for at in range(8))};
END $$
"""
_SPELLINGS = {
    "postgresql": {
        "hash": "pg_temp.hash_text",
        "same": "IS NOT DISTINCT FROM",
        "parsed": "CAST({} AS jsonb)",
        "words": "(SELECT jsonb_object_agg(key, value) FROM json_each(outputs) "
        "WHERE json_typeof(value) = 'string')",
        "day": "CAST(timezone('UTC', {}) AS date)",
        "neutral": "CAST(outputs ->> 'p_neutral' AS double precision)",
        "each": "CROSS JOIN LATERAL json_array_elements_text(job_references.stored_rows) "
        "WITH ORDINALITY AS listed (value, place)",
        "place": "listed.place - 1",
    },
    "sqlite": {
        "hash": "hash_text",
        "same": "IS",
        "parsed": "{}",
        "words": "NULLIF((SELECT json_group_object(key, value) FROM json_each(outputs) "
        "WHERE type = 'text'), '{}')",
        "day": "date({})",
        "neutral": "json_extract(outputs, '$.p_neutral')",
        "each": "CROSS JOIN json_each(job_references.stored_rows) AS listed",
        "place": "listed.key",
    },
}


def upgrade() -> None:
    connection = op.get_bind()
    spelling = _SPELLINGS[connection.dialect.name]
    if is_postgresql := connection.dialect.name == "postgresql":
        op.execute(_HASH_ON_POSTGRESQL)
        op.execute("SET LOCAL work_mem = '128MB'")
        # The tables are filled as it goes, and the planner knows none of their sizes.
        op.execute("SET LOCAL enable_nestloop = off")
    else:
        driver: Any = connection.connection.driver_connection
        driver.create_function("hash_text", 1, _hash_text, deterministic=True)
    _add_tables()
    if is_postgresql:
        # The planner's statistics would hold samples, out of the reach of `erase`.
        op.execute("ALTER TABLE source_reviews ALTER COLUMN kept SET STATISTICS 0")
    steps = (_restore_pruned_rows, _tidy_the_queue, _find_current_reviews, _hash_the_marks)
    for step in steps:
        for statement in step(spelling):
            connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
    for table, name, columns in (
        ("reviews", "digest", ["digest", "details"]),
        ("review_entries", "review", ["review_key"]),
    ):
        where = sa.text(f"{columns[0]} IS NOT NULL")
        op.create_index(
            f"{table}_{name}_idx", table, columns, postgresql_where=where, sqlite_where=where
        )
    for column in ("stored_row", "date"):
        op.create_index(f"source_reviews_source_{column}_idx", "source_reviews", ["source", column])
    for table in ("review_texts", "source_scores", "erasures"):
        _drop_table(table, is_postgresql)
    for name, query in _views(spelling).items():
        # Replaced in place on PostgreSQL, where users' own views may stand on them.
        if not is_postgresql:
            op.execute(f"DROP VIEW IF EXISTS {name}")
        op.execute(f"CREATE {'OR REPLACE' if is_postgresql else ''} VIEW {name} AS {query}")
    if is_postgresql:
        op.execute("DROP FUNCTION pg_temp.hash_text")
        op.execute("SET LOCAL enable_nestloop = DEFAULT")
        if connection.scalar(sa.text("SELECT 1 FROM source_reviews LIMIT 1")):
            op.execute("ANALYZE source_reviews")


def _hash_text(given: str | None) -> int | None:
    if given is None:
        return None
    return int.from_bytes(sha256(given.encode()).digest()[:8], "little", signed=True)


def _xor(a: str, b: str) -> str:
    return f"(({a} | {b}) - ({a} & {b}))"  # SQLite has no operator for it.


def _is_row(table: str, key: str) -> str:
    return f"{table}.job_number = ({key} >> 32) AND {table}.position = ({key} & 4294967295)"


def _same_row(table: str, other: str) -> str:
    return f"{table}.job_number = {other}.job_number AND {table}.position = {other}.position"


def _review_key(sql: dict[str, str], source: str, row: str) -> str:
    by_id, by_text = f"{source} || '\n' || {row}.given_id", f"{source} || '\t' || {row}.text_hash"
    return f"{sql['hash']}(COALESCE({by_id}, {by_text}))"


def _add_tables() -> None:
    for table, columns in _NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    op.create_table(
        "pruned_jobs",
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text),
        sa.Column("source", sa.Text, index=True),
        sa.Column("owner", sa.Text),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("kept_columns", sa.JSON, nullable=False),
        sa.Column("kept_types", sa.Text),
        sa.Column("created_at", _TIME, nullable=False),
    )
    op.create_table(
        "job_references",
        sa.Column("job_number", sa.BigInteger, primary_key=True),
        sa.Column("first_position", sa.BigInteger, primary_key=True),
        sa.Column("last_position", sa.BigInteger, nullable=False),
        sa.Column("stored_rows", sa.JSON, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("scored", "flagged", "errors")),
    )
    op.create_table(
        "sources",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("snapshot_job", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("changed_at", _TIME, nullable=False),
    )
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "source_reviews",
        sa.Column("review_key", serial, primary_key=True, autoincrement=False),
        sa.Column("stored_row", sa.BigInteger, nullable=False),
        sa.Column("text_hash", sa.BigInteger, nullable=False),
        sa.Column("item", sa.BigInteger),
        sa.Column("stars", sa.Double),
        sa.Column("date", sa.Date, nullable=False),
        sa.Column("needs_review", sa.Boolean, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("language", sa.Text),
        sa.Column("kept", _PARSED_JSON),
        sa.Column("outputs", _PARSED_JSON),
    )
    op.create_table(
        "erasure_marks",
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("kind", sa.Integer, primary_key=True),
        sa.Column("mark", sa.BigInteger, primary_key=True),
        sa.Column("erased_at", _TIME, nullable=False),
        sqlite_with_rowid=False,
    )


def _restore_pruned_rows(sql: dict[str, str]) -> list[str]:
    """What the queue and `source_scores` kept of pruned jobs. Such a score has no text."""
    half_pruned = "SELECT number FROM jobs WHERE queue IS NULL AND total > 0"
    pruned = "(SELECT number FROM pruned_jobs)"
    return [
        f"DELETE FROM reviews WHERE job_number IN ({half_pruned})",
        f"DELETE FROM scores WHERE job_number IN ({half_pruned})",
        f"DELETE FROM batches WHERE job_number IN ({half_pruned})",
        f"DELETE FROM jobs WHERE number IN ({half_pruned})",
        f"""UPDATE reviews SET is_erased = TRUE WHERE text IS NULL AND NOT EXISTS (
            SELECT 1 FROM scores WHERE {_same_row("scores", "reviews")} AND error = 'empty_text')
            AND text_hash <> {_hash_text("")}""",
        """INSERT INTO pruned_jobs (number, source, model, kept_columns, created_at)
           SELECT job_number, MAX(source), MAX(model), '[]', COALESCE(MIN(queued_at),
                  (SELECT MIN(created_at) FROM jobs WHERE number > job_number), CURRENT_TIMESTAMP)
           FROM (SELECT job_number, source, entries.model, queued_at
                 FROM review_entries AS entries JOIN review_items USING (item)
                 UNION ALL SELECT job_number, source, model, NULL FROM source_scores) AS remains
           WHERE job_number NOT IN (SELECT number FROM jobs) GROUP BY job_number""",
        f"""INSERT INTO reviews (job_number, position, given_id, text_hash, text)
            SELECT job_number, position, given_id, {sql["hash"]}(text), text
            FROM review_entries JOIN review_texts USING (item) WHERE job_number IN {pruned}""",
        f"""CREATE TEMPORARY TABLE restored AS
            SELECT known.*, COALESCE(queued.position, 2147483648 + ROW_NUMBER() OVER (
                     PARTITION BY known.job_number ORDER BY digest)) AS position,
                   queued.position IS NOT NULL AS is_queued
            FROM source_scores AS known LEFT JOIN (
              SELECT job_number, COALESCE(given_id, '') AS name, text_hash,
                     MAX(position) AS position
              FROM reviews WHERE job_number IN {pruned} GROUP BY 1, 2, 3) AS queued
              ON queued.job_number = known.job_number AND queued.text_hash = known.text_hash
              AND queued.name = COALESCE(known.given_id, '')
            WHERE known.job_number IN {pruned}""",
        """INSERT INTO reviews (job_number, position, given_id, text_hash)
           SELECT job_number, position, given_id, text_hash FROM restored WHERE NOT is_queued""",
        f"""INSERT INTO scores (job_number, position, label, p_negative, p_positive, outputs,
                                confidence, needs_review, review_reason, error, tokens)
            SELECT restored.job_number, restored.position, restored.label, p_negative, p_positive,
                   outputs, restored.confidence, COALESCE(review_reason, reason) IS NOT NULL,
                   COALESCE(review_reason, reason), error, tokens
            FROM restored LEFT JOIN review_entries AS entries
              ON {_same_row("entries", "restored")} AND reason <> 'audit'
            WHERE TRUE ON CONFLICT DO NOTHING""",
        "DROP TABLE restored",
        f"UPDATE scores SET p_neutral = {sql['neutral']} WHERE {sql['neutral']} IS NOT NULL",
    ]


def _tidy_the_queue(sql: dict[str, str]) -> list[str]:
    """Erasures that ran at once, or beside a load, may have left the queue an erased text."""
    first_entry = """(SELECT {} FROM review_entries AS entries WHERE entries.item = verdicts.item
                      ORDER BY job_number, position LIMIT 1)"""
    asked = "EXISTS (SELECT 1 FROM review_entries WHERE review_entries.item = {}.item)"
    return [
        f"""DELETE FROM review_entries WHERE NOT EXISTS (SELECT 1 FROM reviews
            WHERE {_same_row("reviews", "review_entries")} AND text IS NOT NULL)""",
        *(
            f"DELETE FROM {table} WHERE NOT {asked.format(table)}"
            for table in ("review_items", "verdicts", "review_skips")
        ),
        f"""UPDATE review_entries SET review_key = (
              SELECT {_review_key(sql, "review_entries.source", "reviews")} FROM reviews
              WHERE {_same_row("reviews", "review_entries")}) WHERE source IS NOT NULL""",
        f"""UPDATE verdicts SET source = {first_entry.format("source")},
                                given_id = {first_entry.format("given_id")}""",
    ]


def _find_current_reviews(sql: dict[str, str]) -> list[str]:
    """A review's latest row is its current one. Each model's latest score can be copied."""
    key = _review_key(sql, "source", "latest")
    digest = _xor(_xor("review_key", "text_hash"), "model_hash")
    return [
        f"""CREATE TEMPORARY TABLE sourced AS
            SELECT number, source, model, {sql["hash"]}(model) AS model_hash, created_at, state
            FROM (SELECT number, source, model, created_at, state FROM jobs UNION ALL
                  SELECT number, source, model, created_at, 'done' FROM pruned_jobs) AS origins
            WHERE source IS NOT NULL AND state <> 'loading'""",
        # One for each text and model of a review, and one for each row that has yet to be scored.
        f"""CREATE TEMPORARY TABLE versions AS
            SELECT {key} AS review_key, text_hash, source, model, model_hash, stored_row,
                   first_seen, counts
            FROM (SELECT source, given_id, text_hash, model, model_hash, counts,
                         MAX(stored_row) AS stored_row, MIN(created_at) AS first_seen
                  FROM (SELECT sourced.*, given_id, text_hash,
                               reviews.job_number * 4294967296 + reviews.position AS stored_row,
                               state <> 'open' AND tokens IS NOT NULL AND (state = 'done' OR
                                 COALESCE(error, '') NOT IN ('cancelled', 'scoring_failed'))
                                 AS counts,
                               state = 'open' OR
                                 COALESCE(error, '') IN ('cancelled', 'scoring_failed')
                                 AS is_pending
                        FROM sourced JOIN reviews ON reviews.job_number = sourced.number
                        LEFT JOIN scores ON {_same_row("scores", "reviews")}
                        WHERE is_erased IS NULL AND COALESCE(error, '') <> 'erased') AS stored
                  GROUP BY source, given_id, text_hash, model, model_hash, counts,
                           CASE WHEN is_pending THEN stored_row END) AS latest""",
        f"""UPDATE reviews SET review_key = known.review_key, digest = known.digest
            FROM (SELECT stored_row, review_key, {digest} AS digest FROM versions) AS known
            WHERE {_is_row("reviews", "stored_row")}""",
        f"""INSERT INTO source_reviews (review_key, stored_row, text_hash, item, date, needs_review,
                                        source, model, label, kept, outputs)
            SELECT newest.review_key, stored_row, text_hash,
                   CASE WHEN error IS NULL THEN (text_hash >> 1) + question END,
                   {sql["day"].format("first_seen")}, needs_review, source, sourced.model, label,
                   {sql["parsed"].format("kept")}, {sql["words"]}
            FROM (SELECT review_key, MAX(stored_row) AS stored_row, MIN(first_seen) AS first_seen
                  FROM versions WHERE counts GROUP BY review_key) AS newest
            JOIN reviews ON {_is_row("reviews", "stored_row")}
            JOIN scores ON {_same_row("scores", "reviews")}
            JOIN sourced ON sourced.number = reviews.job_number
            LEFT JOIN review_models ON review_models.model = sourced.model""",
        """INSERT INTO sources (name, changed_at)
           SELECT source, MAX(created_at) FROM sourced GROUP BY source""",
        "DROP TABLE versions",
        "DROP TABLE sourced",
    ]


def _hash_the_marks(sql: dict[str, str]) -> list[str]:
    """The kinds are those of `sources/marks.py`: 1 id, 2 id and text, 3 text, 4 text with no id."""
    of_id = f"{sql['hash']}(given_id)"
    in_a_source = "given_id IN (SELECT given_id FROM erasures WHERE text_hash IS NULL)"
    return [
        f"""INSERT INTO erasure_marks (scope, kind, mark, erased_at)
            SELECT COALESCE(source, CASE WHEN {in_a_source} THEN '' ELSE '\n' END),
                   CASE WHEN text_hash IS NULL THEN 1 WHEN given_id IS NOT NULL THEN 2
                        WHEN source IS NULL THEN 3 ELSE 4 END,
                   COALESCE({_xor(of_id, "(text_hash >> 1)")}, {of_id}, text_hash), erased_at
            FROM erasures WHERE TRUE ON CONFLICT DO NOTHING"""
    ]


def _drop_table(table: str, is_postgresql: bool) -> None:
    """PostgreSQL refuses while a view reads it; SQLite would leave that view broken."""
    connection = op.get_bind()
    if is_postgresql:
        readers = (
            "SELECT view_name FROM information_schema.view_table_usage WHERE table_name = :name"
        )
        views = connection.scalars(
            sa.text(f"{readers} AND table_schema = current_schema()"), {"name": table}
        ).all()
    else:
        defined = connection.execute(
            sa.text("SELECT name, sql FROM sqlite_master WHERE type = 'view'")
        )
        views = [
            name for name, query in defined if re.search(rf"\b{table}\b", query, re.IGNORECASE)
        ]
    if views:
        raise ConflictError(
            f"The upgrade drops the table {table}, which the view {views[0]} reads. Drop that "
            "view, try again, and then create it anew on current_reviews or final_labels."
        )
    op.drop_table(table)


def _views(sql: dict[str, str]) -> dict[str, str]:
    def of_each_job_row(columns: str, joins: str = "") -> str:
        """A job's own rows, and then those that it refers to."""
        key = "CAST(listed.value AS BIGINT)"
        own = "reviews.position", "JOIN reviews ON reviews.job_number = jobs.number"
        referred = (
            f"job_references.first_position + {sql['place']}",
            f"""JOIN job_references ON job_references.job_number = jobs.number {sql["each"]}
                JOIN reviews ON {_is_row("reviews", key)}""",
        )
        return "\nUNION ALL\n".join(
            f"""SELECT jobs.id AS job_id, jobs.source, jobs.created_at AS submitted_at,
                  {position} AS position,
                  COALESCE(reviews.given_id, CAST({position} AS TEXT)) AS id,
                  reviews.text, {columns}
                FROM jobs {rows} LEFT JOIN scores ON {_same_row("scores", "reviews")} {joins}
                WHERE jobs.state <> 'loading'"""
            for position, rows in (own, referred)
        )

    def of_review(column: str) -> str:
        return f"(SELECT {column} FROM reviews WHERE {_is_row('reviews', 'latest.stored_row')})"

    return {
        "scored_reviews": of_each_job_row(
            """reviews.kept, scores.label, scores.p_negative, scores.p_positive, scores.outputs,
               scores.confidence, scores.needs_review, scores.review_reason, scores.error,
               scores.tokens, jobs.model, scores.p_neutral, scores.language, reviews.date,
               reviews.stars"""
        ),
        "final_labels": of_each_job_row(
            """COALESCE(verdicts.verdict, scores.label) AS final_label, scores.label,
                scores.confidence, scores.needs_review, scores.error, jobs.model, verdicts.verdict,
                signed.note, signed.reviewer, verdicts.judged_at, scores.language,
                verdicts.aspects""",
            f"""LEFT JOIN review_models ON review_models.model = jobs.model
               LEFT JOIN review_items
                 ON review_items.item = (reviews.text_hash >> 1) + review_models.question
                 AND scores.tokens IS NOT NULL AND scores.error IS NULL
               LEFT JOIN verdicts ON verdicts.id = review_items.verdict_id
               LEFT JOIN verdicts AS signed ON signed.id = CASE WHEN verdicts.id IS NOT NULL THEN (
                 SELECT MAX(same.id) FROM verdicts AS same
                 WHERE same.item = verdicts.item AND same.verdict = verdicts.verdict
                   AND same.source {sql["same"]} jobs.source) END""",
        ),
        "current_reviews": f"""
            SELECT latest.source, {of_review("given_id")} AS id, latest.date,
                   {of_review("text")} AS text, latest.kept, latest.label, scores.p_negative,
                   scores.p_neutral, scores.p_positive, scores.outputs, latest.language,
                   scores.confidence, latest.needs_review, scores.review_reason, scores.error,
                   scores.tokens, latest.model, judged.verdict,
                   COALESCE(judged.verdict, latest.label) AS final_label, latest.stars
            FROM source_reviews AS latest
            LEFT JOIN scores ON {_is_row("scores", "latest.stored_row")}
            LEFT JOIN (SELECT review_items.item, verdicts.verdict FROM verdicts JOIN review_items
                         ON review_items.item = verdicts.item AND verdict_id = verdicts.id
                      ) AS judged ON judged.item = latest.item""",
    }
