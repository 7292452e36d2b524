"""What benchmarks of the service share: throwaway servers, and reviews to feed them."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from tests.support.rig import Rig
from tests.support.servers import CHECKOUT, PostgresServer, RedisServer

IDLE_ENGINE, IDLE_SCORER = (
    {"PYTHONPATH": f"{CHECKOUT}{os.pathsep}{CHECKOUT / 'benchmarks/speed' / name}"}
    for name in ("idle_engine", "idle_scorer")
)
_LOG_LINES_SHOWN = 40


@contextmanager
def throwaway_service(**settings: object) -> Iterator[tuple[Rig, RedisServer, PostgresServer]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer() as redis,
        PostgresServer(durable=True) as postgres,
    ):
        settings |= {
            "home": folder,
            "broker_url": redis.url,
            "database_url": postgres.create_database(),
        }
        variables = {
            **{name: text for name, text in os.environ.items() if not name.startswith("SIFTWELL_")},
            **{f"SIFTWELL_{name.upper()}": str(value) for name, value in settings.items()},
            "STAND_IN_FOLDER": folder,
        }
        with patch.dict(os.environ, variables, clear=True), closing(Rig(Path(folder))) as rig:
            try:
                yield rig, redis, postgres
            except Exception:
                if rig.processes:
                    print(*rig.log.splitlines()[-_LOG_LINES_SHOWN:], sep="\n")
                raise


def run_command(rig: Rig, *arguments: object, **variables: str) -> str:
    process = rig.start(*arguments, stand_in=False, variables=variables, stdout=subprocess.PIPE)
    output = process.communicate()[0].decode().strip()
    assert process.returncode == 0
    return output


def medium_reviews(data: Path, rows: int) -> Iterator[pa.Table]:
    """Distinct product reviews of about 116 words. When they run out, a number tells them apart."""
    texts = pq.read_table(data / "amazon24_train.parquet", columns=["text"])["text"].unique()
    texts = texts.take(np.random.default_rng(0).permutation(len(texts))).cast(pa.string())
    for turn, start in enumerate(range(0, rows, len(texts))):
        some = texts[: rows - start]
        yield pa.table({"text": pc.binary_join_element_wise(some, str(turn), " ")})


def write_reviews(data: Path, rows: int, path: Path) -> Path:
    with pyarrow.csv.CSVWriter(path, pa.schema([("text", pa.string())])) as writer:
        for table in medium_reviews(data, rows):
            writer.write(table)
    return path
