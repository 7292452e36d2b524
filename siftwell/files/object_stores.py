"""Files at `s3://` and `gs://` addresses, through Arrow's file systems."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from io import BufferedReader, RawIOBase
from typing import IO, Any

from pyarrow import fs

from siftwell.errors import InputError
from siftwell.files.limits import BLOCK_BYTES

# With one slash, `s3:/bucket` would be a local folder called `s3:`.
_LIKE_AN_ADDRESS = re.compile(r"(?:[a-z][a-z0-9+.-]+://|(?:s3|gs):/)", re.IGNORECASE)
_ADDRESS = re.compile(r"(?:s3|gs)://[A-Za-z0-9._-]+(?:/|$)")
_PATIENCE_SECONDS = 60
_REMEDY = "check the address, the credentials and the endpoint"


def is_address(path: str) -> bool:
    """Whether it is in an object store. Any other scheme is refused, not taken for a folder."""
    if _ADDRESS.match(path):
        return True
    if start := _LIKE_AN_ADDRESS.match(path):
        # The rest is not repeated, since it may hold a password.
        raise InputError(
            f"{start[0]}… cannot be read or written; give a local path, s3://BUCKET/KEY or "
            "gs://BUCKET/KEY, with any credentials in the environment"
        )
    return False


def is_object(address: str) -> bool:
    with _reaching(address) as (system, key):
        return bool(system.get_file_info(key).type == fs.FileType.File)


def objects_below(folder: str) -> list[str]:
    scheme = folder.partition("://")[0]
    with _reaching(folder) as (system, key):
        found = system.get_file_info(fs.FileSelector(key, allow_not_found=True, recursive=True))
    return [f"{scheme}://{each.path}" for each in found if each.type == fs.FileType.File]


def object_version(address: str) -> str:
    with _reaching(address) as (system, key), system.open_input_file(key) as file:
        return _version(file)


@contextmanager
def opened_object(address: str) -> Iterator[BufferedReader]:
    with _reaching(address) as (system, key):
        file = system.open_input_file(key)
    with file:
        yield BufferedReader(_Ranges(file), BLOCK_BYTES // 2)
        # Each range is a request of its own, so two versions could be read as one file.
        if object_version(address) != _version(file):
            raise InputError("was replaced while it was being read; read it again")


def check_bucket(address: str) -> None:
    bucket = "/".join(address.split("/")[:3])
    with _reaching(address) as (system, key):
        if system.get_file_info(key).type == fs.FileType.Directory and "/" in key:
            raise InputError(f"{address} is a folder; name a file to write")
        # Credentials that reach only one prefix may not ask after the bucket.
        with suppress(OSError):
            if system.get_file_info(key.partition("/")[0]).type == fs.FileType.NotFound:
                raise InputError(f"there is no bucket {bucket}; create it, or write elsewhere")


def upload(file: IO[bytes], address: str) -> None:
    """Copies a finished local file.

    Arrow cannot abort an upload, and completes it when its stream is dropped. Copied in one call
    that no Python exception can interrupt, an object appears whole or not at all.
    """
    file.flush()
    file.seek(0)
    with _reaching(address) as (system, key):
        source = f"/dev/fd/{file.fileno()}"
        fs.copy_files(source, key, fs.LocalFileSystem(), system, chunk_size=BLOCK_BYTES)


def _version(file: Any) -> str:
    """The times that a store gives are whole seconds, so its tag for the content is used."""
    known = file.metadata()
    tags = (known.get(name, b"").decode() for name in ("ETag", "generation", "Last-Modified"))
    return " ".join((str(file.size()), *tags))


@contextmanager
def _reaching(address: str) -> Iterator[tuple[fs.FileSystem, str]]:
    scheme, _, key = address.rstrip("/").partition("://")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    try:
        yield _file_system(scheme, key.partition("/")[0], endpoint), key
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach {address} ({_cause(error)}); {_REMEDY}") from None


@lru_cache(maxsize=32)
def _file_system(scheme: str, bucket: str, endpoint: str | None) -> fs.FileSystem:
    if scheme == "gs":
        return fs.GcsFileSystem(retry_time_limit=timedelta(seconds=_PATIENCE_SECONDS))
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not endpoint:  # At Amazon, a bucket answers only in its own region.
        with suppress(OSError):
            region = fs.resolve_s3_region(bucket)
    return fs.S3FileSystem(
        region=region,
        endpoint_override=endpoint,
        connect_timeout=_PATIENCE_SECONDS / 6,
        request_timeout=_PATIENCE_SECONDS,
        allow_delayed_open=True,
    )


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0].rpartition("AWS Error ")[2].rstrip(".")[:300]


class _Ranges(RawIOBase):
    """Tells a failed request apart from a damaged file, which raises OSError too."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._file.readinto(buffer))
        except OSError as error:
            raise InputError(f"cannot be read to its end ({_cause(error)}); try again") from None
