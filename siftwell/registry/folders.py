"""A bundle's folder, on a disk or in an object store."""

import hashlib
import posixpath
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from siftwell.errors import BundleError, InputError
from siftwell.files.object_stores import is_address, is_object, objects_below, opened_object
from siftwell.files.writing import check_folder, whole_file
from siftwell.models.bundle import (
    FILES,
    MANIFEST,
    Bundle,
    check_destination,
    parse_bundle,
    read_bundle,
)
from siftwell.settings import read_settings


def is_folder(model: str) -> bool:
    if is_address(model):
        return is_object(posixpath.join(model, MANIFEST))
    try:
        return bool(model) and Path(model).is_dir()
    except OSError:  # Too long to be a path.
        return False


def read_folder(folder: str) -> Bundle:
    if not is_address(folder):
        return read_bundle(folder)
    files = {}
    for name in FILES:
        if is_object(address := posixpath.join(folder, name)):
            with opened_object(address) as stream:
                files[name] = stream.read()
    try:
        return parse_bundle(files)
    except BundleError as error:
        raise BundleError(f"{folder}: {error}") from None


@contextmanager
def new_folder(folder: str) -> Iterator[Path]:
    """Where on this disk to train a bundle that is to end up in `folder`."""
    if not is_address(folder):
        check_destination(folder)
        yield Path(folder)
        return
    check_folder(posixpath.join(folder, MANIFEST))
    if objects_below(folder):
        raise InputError(f"{folder} already exists. Name a new folder, or remove that one first.")
    # The same place each time, so that an interrupted run finds its checkpoint.
    local = read_settings().home / "training" / hashlib.sha256(folder.encode()).hexdigest()[:16]
    check_destination(local)
    yield local
    try:
        for name in sorted(FILES, key=lambda name: name == MANIFEST):
            with whole_file(posixpath.join(folder, name)) as stream:
                stream.write((local / name).read_bytes())
    except InputError as error:
        raise InputError(f"The model is in {local}, but {error}") from None
    shutil.rmtree(local)
