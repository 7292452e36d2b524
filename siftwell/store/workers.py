"""Workers: the heartbeats of those that are consuming, and whose turn it is with one."""

from dataclasses import asdict, dataclass, fields

from sqlalchemy import Column, Connection, Integer, Table, Text, delete, select

from siftwell.store.clock import UtcTime, now
from siftwell.store.dialects import upsert
from siftwell.store.jobs.tables import BatchState, JobState, Queue, batches, jobs
from siftwell.store.schema import metadata

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("device", Text, nullable=False),
    # How many workers its launcher runs, so that a health check can tell that one is missing.
    Column("crew_size", Integer, nullable=False),
    Column("alive_until", UtcTime, nullable=False),
)


@dataclass(frozen=True)
class Worker:
    name: str
    host: str
    device: str
    crew_size: int


def record_heartbeat(connection: Connection, worker: Worker, valid_seconds: float) -> None:
    alive = {"alive_until": now(valid_seconds)}
    statement = upsert(connection, workers).values(asdict(worker) | alive)
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=alive))


def live_workers(connection: Connection) -> list[Worker]:
    columns = [workers.c[field.name] for field in fields(Worker)]
    query = select(*columns).where(workers.c.alive_until > now()).order_by(workers.c.name)
    return [Worker(*row) for row in connection.execute(query)]


def forget_worker(connection: Connection, name: str) -> None:
    connection.execute(delete(workers).where(workers.c.name == name))


def forget_dead_workers(connection: Connection) -> None:
    connection.execute(delete(workers).where(workers.c.alive_until < now()))


def batch_in_turn(connection: Connection, last_job: int) -> tuple[int, int] | None:
    """The number of the next bulk job after that one, going round, and a waiting batch of it."""
    waiting = select(batches.c.id).where(
        batches.c.job_number == jobs.c.number, batches.c.state == BatchState.WAITING
    )
    query = (
        # Any will do, and with no order the index gives one at once.
        select(jobs.c.number, waiting.limit(1).scalar_subquery())
        .where(jobs.c.state == JobState.OPEN, jobs.c.queue == Queue.BULK, waiting.exists())
        .order_by(jobs.c.number <= last_job, jobs.c.number)
    )
    row = connection.execute(query.limit(1)).first()
    return (row[0], row[1]) if row else None
