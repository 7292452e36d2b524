"""What `record.py` has a released Siftwell do. It runs on that release's code and test rig."""

import csv
import json
import sys
from pathlib import Path

from click.testing import CliRunner
from tests.service.rig import Rig, review_table

from siftwell.cli import main
from siftwell.scheduler.control import cancel_job

folder = Path(sys.argv[1])
rig = Rig(folder)


def siftwell(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def written(*arguments):
    siftwell(*arguments, "-o", folder / "out.jsonl")
    return [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]


def add(texts_by_id, source="shop", threshold=0.8, **options):
    ids = [name if isinstance(name, str) else None for name in texts_by_id]
    kept = {"language": [f"kept by {name}" for name in texts_by_id]}
    table = review_table(list(texts_by_id.values()), ids, **kept)
    return rig.submit([table], source=source, threshold=threshold, **options)


def scored(*arguments, **options):
    rig.score(job := add(*arguments, **options))
    return job


scored({f"old {n}": f"The drop of last year, number {n}" for n in range(6)})
scored({1: "Waits with no id, and its job is pruned"}, source=None, threshold=1)
rig.sql("UPDATE jobs SET ended_at = '2001-01-01 00:00:00.000000'")
night = {name: f"Review {name}: ça va, it's 50% \\ fine" for name in "abcdef"} | {"empty": ""}
scored(night | {"secret": "Zanzibar told me so"}, key="first night")
siftwell("prune", "--older-than", 30)
scored(night | {"a": "Review a, edited", 1: "It has no id"}, threshold=1)
scored({"a": "Another shop's a", 1: "Zanzibar has no id"}, source="app")
scored(
    {"t": "Three ways"},
    source="three",
    model=rig.make_model({"classes": ["negative", "neutral", "positive"]}),
)
cancel_job(rig.service, add({"b": "Review b, edited and cancelled"}, key="cancelled"))

rows = written("review", "export", "--limit", 6)
with (folder / "sheet.csv").open("w", newline="") as file:
    answers = [(row["item_id"], "mixed", f"On {row['text']}", "ann") for row in rows[:4]]
    csv.writer(file).writerows([("item_id", "verdict", "note", "reviewer"), *answers])
siftwell("review", "import", folder / "sheet.csv")
siftwell("erase", "secret", "someone@example.com", "--source", "shop")
siftwell("erase", 2, "--job", rig.sql("SELECT id FROM jobs WHERE source = 'app'")[0].id)
add({"c": "Review c, edited and still queued"}, key="open")

ended = [job.id for job in rig.sql("SELECT id FROM jobs WHERE ended_at IS NOT NULL")]
columns = (
    "job_id, position, id, text, final_label, label, confidence, error, verdict, note, reviewer"
)
recorded = {
    "exports": {job: written("export", job) for job in ended},
    "final_labels": [row._asdict() for row in rig.sql(f"SELECT {columns} FROM final_labels")],
    "verdicts": written("review", "verdicts"),
    "status": json.loads(siftwell("review", "status", "--json")),
    "queue": [row.text for row in rig.sql(sys.argv[2])],
}
(folder / "recorded.json").write_text(json.dumps(recorded, ensure_ascii=False))
