import pkgutil
import subprocess
from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import select

from siftwell import store
from siftwell.errors import ConflictError
from siftwell.service import Service
from siftwell.store import migrations, schema
from siftwell.store.clock import now
from tests.support.rig import review_table
from tests.support.stand_ins.scorer import probability


def test_the_migrations_produce_the_declared_schema(rig):
    for module in pkgutil.walk_packages(store.__path__, f"{store.__name__}."):
        if not module.name.startswith(migrations.__name__):
            import_module(module.name)
    with rig.database.read() as connection:
        options = {"version_table": migrations.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, schema.metadata) == []


def test_the_file_names_give_the_only_head():
    assert ScriptDirectory(migrations.FOLDER).get_heads() == [migrations.latest_revision()]


def test_an_empty_database_is_set_up_by_processes_that_start_together(rig):
    processes = [rig.start("status", stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait(60) for process in processes] == [0, 0, 0]


def test_a_database_from_a_newer_release_is_refused(rig):
    rig.sql("UPDATE siftwell_version SET version_num = '9999'")
    with Service() as service, pytest.raises(ConflictError, match="Upgrade Siftwell"):
        service.database.read()


def test_the_clock_reads_in_utc_and_adds_seconds(rig):
    with rig.database.read() as connection:
        earlier, later = connection.execute(select(now(-1.5), now(60))).one()
    assert later - earlier == timedelta(seconds=61.5)
    assert abs(earlier - datetime.now(UTC)) < timedelta(minutes=5)


def test_the_view_gives_each_review_with_its_score(rig):
    job = rig.submit([review_table(["good", ""], ["007", None], shop=["Köln", None])], source="web")
    query = (
        "SELECT job_id, source, id, text, kept ->> 'shop', p_positive, error "
        "FROM scored_reviews ORDER BY position"
    )
    assert [row.p_positive for row in rig.sql(query)] == [None, None]
    rig.score(job)
    assert rig.sql(query) == [
        (job.id, "web", "007", "good", "Köln", probability("good"), None),
        (job.id, "web", "2", "", None, None, "empty_text"),
    ]
