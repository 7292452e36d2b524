"""The next item, the overview and a CSV export, with a long queue on PostgreSQL. Needs Linux.

python -m benchmarks.service.review_queue [--scores 5000000]
"""

import re
import time
from pathlib import Path
from statistics import median

import click

from benchmarks.rigs import throwaway_service
from benchmarks.timing import seconds_of
from siftwell.api.pages.overview import render_overview
from siftwell.insight.drift.watch import watch_drift
from siftwell.review.desk import Desk, take_items
from siftwell.review.status import queue_status
from siftwell.review.verdicts import Reply, give_verdict
from siftwell.store.review.intake import queue_reviews
from siftwell.store.review.selection import Selection
from tests.support.rig import Rig

JOBS = 5
FLAGGED_ONE_IN = 10
BATCH_ROWS = 1_000
SENTENCE = "The room was fine and the food was late, but the staff were kind to us all week. "

# Flagged texts are about 600 bytes. The queue never reads the others, which are kept short.
FILL = """
DELETE FROM reviews WHERE job_number = {job};
DELETE FROM batches WHERE job_number = {job};
INSERT INTO reviews (job_number, position, given_id, text_hash, text)
SELECT {job}, n, 'r' || n, hashint8extended(n, {job}),
       CASE WHEN n % {one_in} = 0 THEN repeat('{sentence}', 7) ELSE 'Good stay ' END || n
FROM generate_series(1, {rows}) n;
INSERT INTO scores (job_number, position, label, p_negative, p_positive, confidence,
                    needs_review, review_reason, tokens)
SELECT {job}, n, 'positive', 1 - p, p, p, p < 0.8, CASE WHEN p < 0.8 THEN 'low_confidence' END, 3
FROM (SELECT n, CASE WHEN n % {one_in} = 0 THEN 0.5 + 0.29 * random() ELSE 0.95 END AS p
      FROM generate_series(1, {rows}) n) drawn;
INSERT INTO batches (job_number, first_position, last_position, state, attempt, published_at,
                     closed_at, scored, flagged)
SELECT {job}, n, n + {batch} - 1, 'closed', 1, now(), now(), {batch}, {batch} / {one_in}
FROM generate_series(1, {rows}, {batch}) n;
UPDATE jobs SET total = {rows}, state = 'done', ended_at = now() WHERE number = {job}
"""

# People have answered one item in fifty, so the overview has audits to sum.
JUDGE = """
INSERT INTO verdicts (item, verdict, reviewer, judged_at)
SELECT item, CASE WHEN random() < 0.05 THEN 'negative' ELSE 'positive' END, 'benchmark', now()
FROM review_items WHERE item % 50 = 0;
UPDATE review_items SET verdict_id = verdicts.id, closed_as = 'judged' FROM verdicts
WHERE verdicts.item = review_items.item
"""


def fill(rig: Rig, scores: int) -> None:
    rows = scores // JOBS // BATCH_ROWS * BATCH_ROWS
    sizes = {"rows": rows, "batch": BATCH_ROWS, "one_in": FLAGGED_ONE_IN, "sentence": SENTENCE}
    for index in range(JOBS):
        job = rig.add(["replaced"], model="default", source=f"source {index}", threshold=0.8)
        for statement in FILL.format(job=job.number, **sizes).split(";"):
            rig.sql(statement)
        rig.database.commit(queue_reviews, job.number, 1, rows, rig.service.settings.audit_share)
    for statement in JUDGE.split(";"):
        rig.sql(statement)
    rig.sql("ANALYZE")  # As autovacuum does within a minute of a load.
    watch_drift(rig.database)


def next_item_seconds(rig: Rig, selection: Selection, rounds: int = 50) -> list[float]:
    """A verdict and the taking of one more item, as a key on the review page causes."""
    desk, database = Desk(repr(selection), "benchmark", selection), rig.database
    held = take_items(database, desk)

    def answer_and_take() -> None:
        give_verdict(rig.service, Reply(held[0].item_id, "positive"), desk.reviewer)
        held[:] = take_items(database, desk)

    return [seconds_of(answer_and_take) for _ in range(rounds)]


def export_csv(rig: Rig, rows: int) -> str:
    """The whole command, in a process of its own."""
    before, started = queue_status(rig.database).exported, time.perf_counter()
    command = ["review", "export", "-o", rig.folder / f"{rows}.csv", "--limit", rows]
    process = rig.start(*command, stand_in=False)
    # A child's `ru_maxrss` starts at its parent's, which is the larger here.
    peak = 0
    while process.poll() is None:
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak = 1024 * int(found[1])
        time.sleep(0.01)
    seconds = time.perf_counter() - started
    if (exported := queue_status(rig.database).exported - before) != rows:
        raise click.ClickException(f"{exported:,} of {rows:,} rows were exported.")
    return f"{seconds:.1f} s, peak memory {peak / 1e6:,.0f} MB"


def spread(seconds: list[float]) -> str:
    return f"median {1000 * median(seconds):,.0f} ms, slowest {1000 * max(seconds):,.0f} ms"


@click.command()
@click.option("--scores", type=click.IntRange(min=50_000), default=5_000_000, show_default=True)
def main(scores: int) -> None:
    """A tenth of the scores are flagged, and a fifth of those are exported."""
    with throwaway_service() as (rig, _, _):
        filling = seconds_of(lambda: fill(rig, scores))
        waiting = queue_status(rig.database).open
        click.echo(f"{scores:,} scores and {waiting:,} waiting, filled in {filling:.0f} s\n")
        click.echo("| step | result |\n|---|---|")

        def show(step: str, result: str) -> None:
            click.echo(f"| {step} | {result} |")

        show("verdict and next item", spread(next_item_seconds(rig, Selection())))
        show("the same, in one source", spread(next_item_seconds(rig, Selection("source 2"))))
        show(
            "overview", spread([seconds_of(lambda: render_overview(rig.service)) for _ in "12345"])
        )
        for rows in (scores // 50, scores // 250):
            show(f"`review export` of {rows:,} rows to CSV", export_csv(rig, rows))
        show("verdict and next item, afterwards", spread(next_item_seconds(rig, Selection())))


if __name__ == "__main__":
    main()
