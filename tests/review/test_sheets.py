import json
from itertools import count
from xml.etree import ElementTree

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.cli.labelled_files import read_labelled
from siftwell.errors import ConflictError, InputError
from siftwell.files import ReadOptions
from siftwell.review.items import item_id_of, item_with_id
from siftwell.store.review import holds
from tests.support.review_queue import csv_rows, label
from tests.support.rig import reviews

AWKWARD = ["=1+1", "@SUM(A1)", "-2+3", 'a "b",;\nc', "<b>é</b> 😀", "bell\a\ufffe", "😀" * 20_000]


def annotation(verdict, by=1, at="2030-01-01T10:00:00Z", **more):
    result = [{"from_name": "verdict", "type": "choices", "value": {"choices": [verdict]}}]
    return {"completed_by": by, "updated_at": at, "result": result, **more}


@given(st.integers(-(2**63), 2**63 - 1))
def test_an_id_names_its_item(item):
    assert item_with_id(f" {item_id_of(item).upper()} ") == item


def test_a_csv_sheet_has_a_bom_and_no_formula(local_queue):
    local_queue.score(AWKWARD)
    path = local_queue.write("queue.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbfitem_id,verdict,note,reviewer,text,")
    rows = csv_rows(path)
    assert {row["text"] for row in rows} == {*(f"'{text}" for text in AWKWARD[:3]), *AWKWARD[3:]}
    assert local_queue.answer(rows, lambda _: "mixed").recorded == len(AWKWARD)
    assert local_queue.verdicts() == dict.fromkeys(AWKWARD, "mixed")


def test_a_workbook_is_ready_to_fill_in_and_comes_back(local_queue):
    local_queue.score(AWKWARD)
    path = local_queue.write("queue.xlsx")
    workbook = openpyxl.load_workbook(path)
    sheet = workbook.active
    [drop_down] = sheet.data_validations.dataValidation
    assert drop_down.formula1 == '"negative,positive,neutral,mixed,cannot_judge"'
    assert "B2" in drop_down.sqref and sheet.freeze_panes == "A2"
    assert all(cell.alignment.wrap_text and cell.data_type == "s" for cell in sheet["E"][1:])

    for cell in sheet["B"][1:]:
        cell.value = "Cannot judge"
    workbook.save(path)
    with pytest.raises(ConflictError, match="never imported"):
        local_queue.write("queue.xlsx")
    assert local_queue.load(path).recorded == len(AWKWARD)
    assert local_queue.verdicts() == dict.fromkeys(AWKWARD, "cannot_judge")
    assert openpyxl.load_workbook(local_queue.write("queue.xlsx")).active.max_row == 1


def test_many_labels_still_get_a_drop_down(local_queue):
    classes = [f"topic number {number}" for number in range(30)]
    local_queue.score(["text"], model=local_queue.rig.make_model({"classes": classes}))
    path = local_queue.write("queue.xlsx")
    workbook = openpyxl.load_workbook(path)
    assert [cell.value for cell in workbook["Choices"]["A"]][:30] == classes
    workbook.active["B2"] = "Topic number 7"
    workbook.save(path)
    assert local_queue.load(path).recorded == 1


def test_parquet_and_json_lines_keep_the_text_and_come_back(local_queue):
    local_queue.score(AWKWARD)
    path = local_queue.write("queue.parquet")
    rows = pq.read_table(path).to_pylist()
    assert {row["text"] for row in rows} == set(AWKWARD)
    assert local_queue.export(again=True) == rows
    rows = [row | {"verdict": "neutral"} for row in rows]
    pq.write_table(pa.Table.from_pylist(rows[:3]), path)
    lines = local_queue.folder / "back.jsonl"
    lines.write_text("".join(f"{json.dumps(row)}\n" for row in rows[3:]))
    assert [local_queue.load(each).recorded for each in (path, lines)] == [3, 4]


def test_a_sheet_comes_back_as_people_return_it(queue):
    queue.score(reviews(9))
    rows = queue.export()
    ids = [row["item_id"] for row in rows]
    lines = [
        "Mine;Verdict;Text;Item ID;Reviewer;Note",
        f"x; Positive ;rewritten;{ids[3]};Zoë;déjà vu",
        f";CANNOT JUDGE;;{ids[0]};;",
        f";;;{ids[1]};;",
        f";maybe;;{ids[2]};;",
        ";negative;;item_0000000000000000;;",
        ";negative;;;;",
        f";negative;;{ids[4]};;",
        f";positive;;{ids[4]};;",
        f";mixed;;{ids[5]}",
        f";Mixed;;{ids[5]};;",
    ]
    path = queue.folder / "back.csv"
    path.write_bytes("\r\n".join(lines).encode("cp1252"))

    assert queue.load(path, dry_run=True).recorded == 3 and not queue.verdicts()
    report = queue.load(path)
    assert (report.recorded, report.blank) == (3, 1)
    assert [problem.row for problem in report.problems] == [5, 6, 7, 8, 9]
    texts = [row["text"] for row in rows]
    assert queue.verdicts() == {texts[3]: "positive", texts[0]: "cannot_judge", texts[5]: "mixed"}
    stored = queue.rig.sql("SELECT * FROM verdicts ORDER BY id")
    assert {(row.reviewer, row.note) for row in stored} == {("Zoë", "déjà vu"), ("importer", None)}

    again = queue.load(path)
    assert (again.recorded, again.unchanged, again.problems) == (0, 3, report.problems)
    assert queue.rig.sql("SELECT * FROM verdicts ORDER BY id") == stored
    assert queue.counts() == (0, 6, 3)


def test_a_file_that_is_no_sheet_is_refused_whole(local_queue):
    with pytest.raises(InputError, match="item_id"):
        local_queue.load(local_queue.save([{"id": "1", "verdict": "positive"}]))
    with pytest.raises(InputError, match="verdict"):  # The label is then the model's.
        local_queue.load(local_queue.save([{"item_id": item_id_of(1), "label": "positive"}]))


def test_label_studio_gets_tasks_with_predictions_and_a_config(make_queue):
    queue = make_queue(audit_share=1)
    queue.score(reviews(10), threshold=0.75)
    path = queue.write("tasks.json")
    tasks = json.loads(path.read_text())
    for task in tasks:
        predicted = [each["result"][0]["value"]["choices"] for each in task["predictions"]]
        assert predicted == ([[label(task["data"]["text"])]] if task["data"]["label"] else [])
    assert 0 < sum(not task["predictions"] for task in tasks) < len(tasks) == 10
    config = ElementTree.parse(queue.folder / "tasks.config.xml")
    assert config.find("Text").get("value") == "$text"
    assert len(config.findall("Choices[@name='verdict']/Choice")) == 5
    assert queue.load(path).blank == 10
    assert json.loads(queue.write("tasks.json").read_text()) == []


def test_label_studios_skips_and_repeated_annotations(local_queue):
    local_queue.score(reviews(5))
    tasks = json.loads(local_queue.write("tasks.json").read_text())
    noted = annotation("mixed", {"id": 4, "email": "reviewer@example.com"})
    noted["result"].append({"from_name": "note", "value": {"text": ["both"]}})
    annotations = [
        [annotation("negative", at="2030-01-02T10:00:00Z"), annotation("positive", 2)],
        [annotation("positive", was_cancelled=True), {"result": [], "was_cancelled": True}],
        [noted, annotation("positive", at="2030-01-03T10:00:00Z", was_cancelled=True)],
        [{"result": 5}],
        [],
    ]
    path = local_queue.folder / "export.json"

    def load():
        listed = zip(tasks, annotations, strict=True)
        path.write_text(json.dumps([task | {"id": 9, "annotations": of} for task, of in listed]))
        return local_queue.load(path)

    report = load()
    assert (report.recorded, report.blank, [each.row for each in report.problems]) == (3, 2, [4])
    assert set(local_queue.rig.sql("SELECT verdict, reviewer, note FROM verdicts")) == {
        ("negative", "Label Studio user 1", None),
        ("positive", "Label Studio user 2", None),
        ("mixed", "reviewer@example.com", "both"),
    }
    annotations[0][0] = annotation("mixed")
    annotations[2].append(annotation("neutral", at="2030-01-04T10:00:00+02:00"))
    report = load()
    assert (report.recorded, report.superseded) == (1, 1)
    assert sorted(local_queue.verdicts().values()) == ["negative", "neutral"]


def test_the_commands_close_the_loop(queue, siftwell):
    job = queue.score(reviews(6))
    out = queue.folder / "queue.csv"
    said = siftwell("review", "export", "-o", out, "--limit", 4, "--since", "2020-01-01").stderr
    assert "4 item(s). 2 still open" in said
    given = ["positive", "mixed", "cannot_judge", "\x1b[2Jwhat"]
    rows = [row | {"verdict": verdict} for row, verdict in zip(csv_rows(out), given, strict=True)]

    imported = siftwell("review", "import", queue.save(rows), "--reviewer", "night shift")
    assert "3 recorded" in imported.stdout
    assert "row 5: the verdict" in imported.stderr and "\x1b" not in imported.stderr
    siftwell("review", "import", queue.save(rows[3:]), "--json", status=1)
    status = json.loads(siftwell("review", "status", "--json").stdout)
    assert (status["open"], status["exported"], status["reviewed"]) == (2, 1, 3)
    assert "2 open, 1 exported, 3 reviewed" in siftwell("review", "status").stdout

    judged = {row["text"]: row["verdict"] for row in rows[:3]}
    siftwell("export", job.id, "-o", out)
    final = [judged.get(text, label(text)) for text in reviews(6)]
    assert [row["final_label"] for row in csv_rows(out)] == final
    siftwell("review", "verdicts", "-o", out)
    [labelled] = read_labelled([str(out)], ReadOptions(), None)
    assert {row["text"]: row["label"] for row in labelled.rows.to_pylist()} == judged


def test_items_erased_during_an_export_are_left_out_of_it(local_queue, monkeypatch):
    local_queue.score(reviews(3))
    take, pages = holds.take_for_export, count()

    def take_then_erase(connection, *arguments, **options):
        page = take(connection, *arguments, **options)
        if next(pages) == 1:
            for table in ("review_entries", "review_items"):
                connection.exec_driver_sql(f"DELETE FROM {table} WHERE item = {page['item'][0]}")
        return page

    monkeypatch.setattr("siftwell.review.sheets.handout._PAGE_ROWS", 1)
    monkeypatch.setattr(holds, "take_for_export", take_then_erase)
    assert len(json.loads(local_queue.write("tasks.json").read_bytes())) == 2
    assert local_queue.counts() == (0, 2, 0)
