"""The statements that fill the new tables from what an earlier release stored."""

from siftwell.store.migrations.sql_0011.spelling import hash_text, is_row, review_key, same_row, xor


def restore_pruned_rows(sql: dict[str, str]) -> list[str]:
    """What the queue and `source_scores` kept of pruned jobs. Such a score has no text."""
    half_pruned = "SELECT number FROM jobs WHERE queue IS NULL AND total > 0"
    pruned = "(SELECT number FROM pruned_jobs)"
    return [
        f"DELETE FROM reviews WHERE job_number IN ({half_pruned})",
        f"DELETE FROM scores WHERE job_number IN ({half_pruned})",
        f"DELETE FROM batches WHERE job_number IN ({half_pruned})",
        f"DELETE FROM jobs WHERE number IN ({half_pruned})",
        f"""UPDATE reviews SET is_erased = TRUE WHERE text IS NULL AND NOT EXISTS (
            SELECT 1 FROM scores WHERE {same_row("scores", "reviews")} AND error = 'empty_text')
            AND text_hash <> {hash_text("")}""",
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
              ON {same_row("entries", "restored")} AND reason <> 'audit'
            WHERE TRUE ON CONFLICT DO NOTHING""",
        "DROP TABLE restored",
        f"UPDATE scores SET p_neutral = {sql['neutral']} WHERE {sql['neutral']} IS NOT NULL",
    ]


def tidy_the_queue(sql: dict[str, str]) -> list[str]:
    """Erasures that ran at once, or beside a load, may have left the queue an erased text."""
    first_entry = """(SELECT {} FROM review_entries AS entries WHERE entries.item = verdicts.item
                      ORDER BY job_number, position LIMIT 1)"""
    asked = "EXISTS (SELECT 1 FROM review_entries WHERE review_entries.item = {}.item)"
    return [
        f"""DELETE FROM review_entries WHERE NOT EXISTS (SELECT 1 FROM reviews
            WHERE {same_row("reviews", "review_entries")} AND text IS NOT NULL)""",
        *(
            f"DELETE FROM {table} WHERE NOT {asked.format(table)}"
            for table in ("review_items", "verdicts", "review_skips")
        ),
        f"""UPDATE review_entries SET review_key = (
              SELECT {review_key(sql, "review_entries.source", "reviews")} FROM reviews
              WHERE {same_row("reviews", "review_entries")}) WHERE source IS NOT NULL""",
        f"""UPDATE verdicts SET source = {first_entry.format("source")},
                                given_id = {first_entry.format("given_id")}""",
    ]


def find_current_reviews(sql: dict[str, str]) -> list[str]:
    """A review's latest row is its current one. Each model's latest score can be copied."""
    key = review_key(sql, "source", "latest")
    digest = xor(xor("review_key", "text_hash"), "model_hash")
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
                        LEFT JOIN scores ON {same_row("scores", "reviews")}
                        WHERE is_erased IS NULL AND COALESCE(error, '') <> 'erased') AS stored
                  GROUP BY source, given_id, text_hash, model, model_hash, counts,
                           CASE WHEN is_pending THEN stored_row END) AS latest""",
        f"""UPDATE reviews SET review_key = known.review_key, digest = known.digest
            FROM (SELECT stored_row, review_key, {digest} AS digest FROM versions) AS known
            WHERE {is_row("reviews", "stored_row")}""",
        f"""INSERT INTO source_reviews (review_key, stored_row, text_hash, item, date, needs_review,
                                        source, model, label, kept, outputs)
            SELECT newest.review_key, stored_row, text_hash,
                   CASE WHEN error IS NULL THEN (text_hash >> 1) + question END,
                   {sql["day"].format("first_seen")}, needs_review, source, sourced.model, label,
                   {sql["parsed"].format("kept")}, {sql["words"]}
            FROM (SELECT review_key, MAX(stored_row) AS stored_row, MIN(first_seen) AS first_seen
                  FROM versions WHERE counts GROUP BY review_key) AS newest
            JOIN reviews ON {is_row("reviews", "stored_row")}
            JOIN scores ON {same_row("scores", "reviews")}
            JOIN sourced ON sourced.number = reviews.job_number
            LEFT JOIN review_models ON review_models.model = sourced.model""",
        """INSERT INTO sources (name, changed_at)
           SELECT source, MAX(created_at) FROM sourced GROUP BY source""",
        "DROP TABLE versions",
        "DROP TABLE sourced",
    ]


def hash_the_marks(sql: dict[str, str]) -> list[str]:
    """The kinds are those of `sources/marks.py`: 1 id, 2 id and text, 3 text, 4 text with no id."""
    of_id = f"{sql['hash']}(given_id)"
    in_a_source = "given_id IN (SELECT given_id FROM erasures WHERE text_hash IS NULL)"
    return [
        f"""INSERT INTO erasure_marks (scope, kind, mark, erased_at)
            SELECT COALESCE(source, CASE WHEN {in_a_source} THEN '' ELSE '\n' END),
                   CASE WHEN text_hash IS NULL THEN 1 WHEN given_id IS NOT NULL THEN 2
                        WHEN source IS NULL THEN 3 ELSE 4 END,
                   COALESCE({xor(of_id, "(text_hash >> 1)")}, {of_id}, text_hash), erased_at
            FROM erasures WHERE TRUE ON CONFLICT DO NOTHING"""
    ]
