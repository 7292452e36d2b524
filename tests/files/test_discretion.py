"""Nothing stored, logged or sent quotes a cell. Only whoever gave the file sees one."""

import json
import logging

import pytest
from celery.app.trace import LOG_FAILURE
from sqlalchemy import text

from siftwell.logs import formatter
from siftwell.service import Service
from siftwell.settings import Settings
from siftwell.store import migrations
from siftwell.store.dialects import make_engine
from siftwell.store.webhooks import save_webhook

PERSON = "mira@example.com"
HEADERLESS = f"7,{PERSON},Broke at once\n8,other@example.com,Fine\n"
STORED = "SELECT failure FROM jobs UNION ALL SELECT failure FROM schedule_runs "
STORED += "UNION ALL SELECT body FROM outbox"


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (HEADERLESS, ()),
        (HEADERLESS, ("--header-row", 1, "--text-column", "text")),
        (HEADERLESS + "9\n", ("--header-row", 1, "--text-column", 2)),
        (json.dumps({PERSON: {"stars": 1}}), ()),
        (json.dumps({PERSON: [{"text": "a"}], "other": [{"text": "b"}]}), ()),
    ],
)
def test_a_scheduled_file_that_fails_is_not_quoted(
    make_rig, siftwell, read, caplog, content, options
):
    rig = make_rig()
    undelivered = dict.fromkeys(["address", "sealed_url", "sealed_secret"], "")
    rig.database.commit(save_webhook, events=[], **undelivered)
    # The first file makes a job, so that the job fails too.
    read.save("id,text\n1,Good\n", "in/a.csv")
    read.save(content, "in/b.csv")
    adding = ("--cron", "0 0 1 1 *", "--files", read.folder / "in", "--model", rig.model)
    siftwell("schedule", "add", "shop", *adding, *options)
    with caplog.at_level(logging.INFO, "siftwell"):
        siftwell("schedule", "run", "shop", status=1)
    stored = [failure for (failure,) in rig.sql(STORED)]
    assert len(stored) == 4 and all("b.csv" in failure for failure in stored)
    assert "b.csv" in caplog.text and PERSON not in f"{stored}{caplog.text}"


def test_whoever_gives_the_file_is_shown_its_start(make_rig, siftwell, read):
    rig, paths = make_rig(), [read.save("text\nGood\n", "a.csv"), read.save(HEADERLESS)]
    assert PERSON in siftwell("score", *paths, "--model", rig.model, status=1).stderr
    assert "no header" in str(rig.sql(STORED)) and PERSON not in str(rig.sql(STORED))


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_logged_traceback_has_no_librarys_message(caplog, log_format):
    context = dict.fromkeys(("name", "id", "description"), "")
    try:
        try:
            int(PERSON)
        except ValueError as error:
            raise KeyError(PERSON) from error
    except KeyError as error:
        logging.getLogger("celery.app.trace").exception(LOG_FAILURE, context | {"exc": repr(error)})
    line = formatter(Settings(log_format=log_format)).format(caplog.records[0])
    assert "ValueError" in line and "KeyError" in line and __file__ in line
    assert PERSON not in line


REMEDY = "name the right one with --text-column"
QUOTED_BEFORE = {
    f"a.csv: found no header with a text column; its table starts with '; {REMEDY}', '{PERSON}'; "
    f"{REMEDY}": f"a.csv: found no header with a text column; {REMEDY}",
    f"a.csv: found no column 'x' among '{PERSON}'; {REMEDY}": (
        f"a.csv: found no column 'x'; {REMEDY}"
    ),
    f"a: is damaged or cut short (b'{PERSON}'); export it again": (
        "a: is damaged or cut short; export it again"
    ),
    f"Cannot run the query on sqlite:///a: bad path: {PERSON}. Check the database.": (
        "Cannot run the query on sqlite:///a. Check the database."
    ),
    "a.csv: no such file; check the path": "a.csv: no such file; check the path",
}
THEN = "'2027-01-01 00:00:00.000000'"
AT_SCHEMA_0007 = [
    f"INSERT INTO bundles (hash, outputs, created_at) VALUES ('m', '[]', {THEN})",
    f"""INSERT INTO schedules (name, cron, timezone, plan, next_slot, created_at)
        VALUES ('shop', '0 0 1 1 *', 'UTC', :plan, {THEN}, {THEN})""",
    f"""INSERT INTO webhooks (id, address, sealed_url, sealed_secret, events, created_at)
        VALUES (1, '', '', '', '[]', {THEN})""",
]
FAILED_AT_SCHEMA_0007 = [
    f"""INSERT INTO schedule_runs (schedule, state, failure, started_at)
        VALUES ('shop', 'failed', :failure, {THEN})""",
    f"INSERT INTO outbox (id, webhook_id, body, created_at) VALUES (:id, 1, :body, {THEN})",
    f"""INSERT INTO jobs (id, model, threshold, kept_columns, state, failure, created_at, loaded_at)
        VALUES (:id, 'm', 0.5, '[]', 'failed', :failure, {THEN}, {THEN})""",
]


def test_an_upgrade_cleans_failures_and_leaves_schedules_reading_what_they_read(
    each_database, siftwell, read
):
    path = read.save("title,text\nLovely,It works\n")
    plan = {"source": "shop", "options": {"text_column": None, "keep": []}, "files": [path]}
    with Service() as service:
        engine = make_engine(service.settings)
        with engine.begin() as connection:
            migrations.upgrade(connection, "0007")
            for statement in AT_SCHEMA_0007:
                connection.execute(text(statement), {"plan": json.dumps(plan)})
            for number, failure in enumerate(QUOTED_BEFORE):
                body = json.dumps({"data": {"failure": failure}})
                for statement in FAILED_AT_SCHEMA_0007:
                    values = {"id": f"n{number}", "failure": failure, "body": body}
                    connection.execute(text(statement), values)
        engine.dispose()
        with service.database.read() as connection:
            stored = connection.scalars(text(STORED)).all()
    failures = [json.loads(each)["data"]["failure"] if each[0] == "{" else each for each in stored]
    assert sorted(failures) == sorted([*QUOTED_BEFORE.values()] * 3)
    [listed] = json.loads(siftwell("schedule", "list", "--json").stdout)
    assert read.paths(*listed["files"], **listed["options"]) == [(None, "It works")]
