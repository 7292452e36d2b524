import pyarrow as pa
import pytest

from siftwell.errors import InputError
from siftwell.files import ReadOptions, read_reviews


class Reader:
    """Saves the content under a name, and reads it as `siftwell score` would."""

    def __init__(self, folder):
        self.folder = folder
        self.notes = ""

    def save(self, content, name="reviews.csv"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    def paths(self, *paths, **options):
        notes = []
        tables = list(read_reviews(list(map(str, paths)), ReadOptions(**options), notes.append))
        self.notes = "\n".join(notes)
        rows = pa.concat_tables(tables).to_pylist() if tables else []
        return [tuple(row.values()) for row in rows]

    def __call__(self, content, name="reviews.csv", **options):
        return self.paths(self.save(content, name), **options)

    def texts(self, content, name="reviews.csv", **options):
        return [row[1] for row in self(content, name, **options)]

    def refusal(self, content, name="reviews.csv", **options):
        with pytest.raises(InputError) as refused:
            self(content, name, **options)
        message = refused.value.in_full
        assert message.startswith(str(self.folder / name))
        assert "\n" not in message
        return message


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    """Puts the seams of a large file into a small one."""
    monkeypatch.setattr("siftwell.files.text.BLOCK_BYTES", 64)
    monkeypatch.setattr("siftwell.files.delimited.parsing._STEP_BYTES", 24)
