"""How long the trends page and its phrases take, with 1,000,000 current reviews on PostgreSQL.

    python -m benchmarks.insight.trends DATA [--rows N] [--model NAME]

All reviews are of one source and within the 26 weeks that the page shows, so it counts every one.
They are public reviews, repeated with a number, and `siftwell score` stores them. A real browser
asks `siftwell serve` for each page. The first of five loads is given apart, as it finds no cache.
"""

import argparse
import csv
import os
import statistics
import subprocess
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.rigs import run_command, throwaway_service
from benchmarks.timing import seconds_of
from tests.support.browser import chromium
from tests.support.servers import wait_until

SETS = ("amazon_stars", "apps_mixed", "flipkart", "tripadvisor_vegas", "womens_clothing")
WEEKS, PRODUCTS, VERDICTS, LOADS = 26, 50, 10_000, 5
FIRST_DAY = date(2025, 1, 6)
LAST_WEEK = FIRST_DAY + timedelta(weeks=WEEKS - 1)
PAGES = {
    "trends, by 50 products": "trends?source=shop&by=product",
    "trends per day, all 182 days": f"trends?source=shop&by=product&per=day&since={FIRST_DAY}",
    "phrases of the last week": f"phrases?source=shop&since={LAST_WEEK}",
    "the same, of one product": f"phrases?source=shop&since={LAST_WEEK}&by=product&group=p7",
    "phrases of all reviews": "phrases?source=shop",
    "the last week's negative reviews": f"reviews?source=shop&since={LAST_WEEK}&label=negative",
    "a search of the last week": f"reviews?source=shop&since={LAST_WEEK}&search=refund",
    "a search of all reviews": "reviews?source=shop&search=refund",
}
BY_ASPECT = {"trends, by aspect": "trends?source=shop&by=aspect"}


def write_source(data: Path, rows: int, path: Path) -> float:
    """Give the mean length of its texts."""
    tables = [pq.read_table(data / f"{name}_train.parquet", columns=["text"]) for name in SETS]
    texts = pa.concat_tables(tables)["text"].cast(pa.large_string())
    random, numbers = np.random.default_rng(0), pa.array(np.arange(rows)).cast(pa.large_string())
    space, prefix, nothing = (pa.scalar(each, pa.large_string()) for each in (" ", "p", ""))
    products = pa.array(random.integers(PRODUCTS, size=rows)).cast(pa.large_string())
    chosen = texts.take(random.integers(len(texts), size=rows))
    columns = {
        "id": numbers,
        "text": pc.binary_join_element_wise(chosen, numbers, space),
        # In no order, so that a week's rows lie all over the table.
        "date": np.datetime64(FIRST_DAY) + random.integers(7 * WEEKS, size=rows),
        "product": pc.binary_join_element_wise(prefix, products, nothing),
    }
    pq.write_table(pa.table(columns), path, row_group_size=50_000)
    return pc.mean(pc.utf8_length(columns["text"])).as_py()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    with throwaway_service() as (rig, _, _):
        path, sheet = rig.folder / "reviews.parquet", rig.folder / "sheet.csv"
        length = write_source(arguments.data, arguments.rows, path)
        options = ("--source", "shop", "--date-column", "date", "--keep", "product")
        run_command(rig, "score", path, *options, "--model", arguments.model)
        run_command(rig, "review", "export", "--limit", VERDICTS, "-o", sheet)
        judge_all(sheet)
        run_command(rig, "review", "import", sheet)
        with rig.database.outside_transaction() as connection:  # As autovacuum soon would.
            connection.exec_driver_sql("VACUUM ANALYZE source_reviews, review_items, verdicts")
        ((current, queued),) = rig.sql(
            "SELECT (SELECT count(*) FROM source_reviews), (SELECT count(*) FROM review_items)"
        )
        print(f"{current:,} current reviews of {length:.0f} characters; {queued:,} in the queue.")

        rig.start("serve", "--port", 0, stand_in=False, stdout=subprocess.DEVNULL)
        link = wait_until(lambda: rig.log.partition("works once: ")[2].split(), "the server")[0]
        looked = "SELECT 1 FROM trend_looks, drift_days WHERE seen IS NOT NULL"
        wait_until(lambda: rig.sql(looked), "the server's first duties", 120, 0.5)
        print("| page | first | median of the rest |\n|---|---|---|")
        with chromium() as browser:
            tab = browser.new_page()
            # They are timed below, and would still be running during the next load.
            tab.route(
                "**/phrases?*",
                lambda sent: (
                    sent.abort() if sent.request.resource_type == "xhr" else sent.continue_()
                ),
            )
            tab.goto(link)

            def load(address: str) -> None:
                assert tab.goto(f"{link.partition('sign-in')[0]}{address}").ok

            pages = PAGES | (BY_ASPECT if arguments.model == "aspects" else {})
            for name, address in pages.items():
                first, *rest = (seconds_of(partial(load, address)) for _ in range(LOADS))
                print(f"| {name} | {first:.2f} s | {statistics.median(rest):.2f} s |", flush=True)
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


def judge_all(sheet: Path) -> None:
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"verdict": "negative"} for row in csv.DictReader(file)]
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
