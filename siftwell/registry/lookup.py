"""From a model's name to its bundle, wherever that is kept."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path
from weakref import WeakValueDictionary

from siftwell.errors import BundleError, InputError
from siftwell.models.bundle import Bundle, find_bundle, parse_bundle, read_bundle, shipped_names
from siftwell.service import Service
from siftwell.settings import read_settings
from siftwell.store.database import Database
from siftwell.store.registry import (
    current_model,
    hash_of_name,
    read_bundle_files,
    registered_models,
)

HASH = re.compile("[0-9a-f]{16}")
NAME = re.compile("[A-Za-z0-9][A-Za-z0-9._-]{0,63}")

_BUNDLES_KEPT = 4
_in_memory: WeakValueDictionary[str, Bundle] = WeakValueDictionary()


def resolve_bundle(
    database: Database | None, model: str | None, *, allow_folder: bool = True
) -> Bundle:
    """The one reading of `--model`. Without a database, only shipped models and folders exist.

    None is the promoted model. A name goes before a folder, which `./NAME` still reaches.
    """
    bundle = _resolve(database, model, allow_folder)
    _in_memory[bundle.hash] = bundle
    return bundle


def bundle_of_job(database: Database, model: str) -> Bundle:
    """The stored bundle with that hash, unless this process holds the same bytes already."""
    return _in_memory.get(model) or stored_bundle(database, model)


def _resolve(database: Database | None, model: str | None, allow_folder: bool) -> Bundle:
    if model is not None and model in shipped_names():
        return find_bundle(model)
    if database and (named := _named_hash(database, model)):
        return _kept_bundle(database, named)
    if model is None:
        return find_bundle()
    # Only now, since it brings every file format along, which a worker has no use for.
    from siftwell.registry.folders import is_folder, read_folder

    if allow_folder and is_folder(model):
        return read_folder(model)
    if HASH.fullmatch(model):
        if shipped := [each for each in map(find_bundle, shipped_names()) if each.hash == model]:
            return shipped[0]
        if database:
            return _kept_bundle(database, model)
    registered = database.fetch(registered_models) if database else []
    names = [*shipped_names(), *(each.name for each in registered)]
    folder = "a bundle's folder, or " if allow_folder else ""
    raise BundleError(
        f"There is no model {model[:200]!r}. Give {folder}one of: {', '.join(names)}."
    )


def open_bundle(model: str | PathLike[str] | None) -> Bundle:
    """As `resolve_bundle`, for callers that store nothing. A path object is always a folder."""
    if model is not None and not isinstance(model, str):
        return read_bundle(model) if Path(model).is_dir() else resolve_bundle(None, fspath(model))
    if model is not None and (model in shipped_names() or not NAME.fullmatch(model)):
        return resolve_bundle(None, model)
    with existing_database() as database:
        return resolve_bundle(database, model)


@contextmanager
def existing_database() -> Iterator[Database | None]:
    """The database, unless opening it would create one."""
    settings = read_settings()
    if not (settings.database_url or any(settings.home.glob("*.db"))):
        yield None
        return
    with Service(settings) as service:
        yield service.database


def check_name(what: str, name: str) -> None:
    """Names of models and schedules end up in paths and commands, so they are plain."""
    if not NAME.fullmatch(name):
        raise InputError(
            f"{name[:200]!r} cannot name a {what}. Use up to 64 letters, digits, dots, dashes and "
            "underscores, and start with a letter or digit."
        )


def stored_bundle(database: Database, model: str) -> Bundle:
    files = database.fetch(read_bundle_files, model)
    if not files:
        raise BundleError(f"No stored model has the hash {model}. Give its folder instead.")
    bundle = parse_bundle(files)
    if bundle.hash != model:
        raise BundleError(f"The stored model {model} is damaged. Restore it from a backup.")
    return bundle


# A hash always means the same bytes, and reading them would dwarf the rest of a small submit.
_kept_bundle = lru_cache(maxsize=_BUNDLES_KEPT)(stored_bundle)


def _named_hash(database: Database, model: str | None) -> str | None:
    if model is None:
        return database.fetch(current_model)
    return database.fetch(hash_of_name, model) if NAME.fullmatch(model) else None
