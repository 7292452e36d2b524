"""The heartbeats of workers that have a model loaded."""

from dataclasses import asdict, dataclass, fields

from sqlalchemy import Column, Connection, Integer, Table, Text, delete, select

from siftwell.store.clock import UtcTime, now
from siftwell.store.dialects import upsert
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
