"""The three views that users query."""

from siftwell.store.migrations.sql_0011.spelling import is_row, same_row


def views(sql: dict[str, str]) -> dict[str, str]:
    def of_each_job_row(columns: str, joins: str = "") -> str:
        """A job's own rows, and then those that it refers to."""
        key = "CAST(listed.value AS BIGINT)"
        own = "reviews.position", "JOIN reviews ON reviews.job_number = jobs.number"
        referred = (
            f"job_references.first_position + {sql['place']}",
            f"""JOIN job_references ON job_references.job_number = jobs.number {sql["each"]}
                JOIN reviews ON {is_row("reviews", key)}""",
        )
        return "\nUNION ALL\n".join(
            f"""SELECT jobs.id AS job_id, jobs.source, jobs.created_at AS submitted_at,
                  {position} AS position,
                  COALESCE(reviews.given_id, CAST({position} AS TEXT)) AS id,
                  reviews.text, {columns}
                FROM jobs {rows} LEFT JOIN scores ON {same_row("scores", "reviews")} {joins}
                WHERE jobs.state <> 'loading'"""
            for position, rows in (own, referred)
        )

    def of_review(column: str) -> str:
        return f"(SELECT {column} FROM reviews WHERE {is_row('reviews', 'latest.stored_row')})"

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
            LEFT JOIN scores ON {is_row("scores", "latest.stored_row")}
            LEFT JOIN (SELECT review_items.item, verdicts.verdict FROM verdicts JOIN review_items
                         ON review_items.item = verdicts.item AND verdict_id = verdicts.id
                      ) AS judged ON judged.item = latest.item""",
    }
