"""From a model's name to its bundle, wherever that is kept."""

import re
from functools import cache, lru_cache
from os import PathLike, fspath
from pathlib import Path

from siftwell.errors import BundleError, InputError
from siftwell.models.bundle import DEFAULT, Bundle, find_bundle, parse_bundle, shipped_names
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


def resolve_bundle(database: Database, model: str | None, *, allow_folder: bool = True) -> Bundle:
    """None is the promoted model. A name goes before a folder, which `./NAME` still reaches."""
    if model is None:
        promoted = database.fetch(current_model)
        return _kept_bundle(database, promoted) if promoted else shipped_bundle(DEFAULT)
    if model in shipped_names():
        return shipped_bundle(model)
    if NAME.fullmatch(model) and (registered := database.fetch(hash_of_name, model)):
        return _kept_bundle(database, registered)
    if allow_folder and is_folder(model):
        return find_bundle(model)
    if HASH.fullmatch(model):
        shipped = (
            bundle for bundle in map(shipped_bundle, shipped_names()) if bundle.hash == model
        )
        return next(shipped, None) or _kept_bundle(database, model)
    names = [*shipped_names(), *(each.name for each in database.fetch(registered_models))]
    folder = "a bundle's folder, or " if allow_folder else ""
    raise BundleError(
        f"There is no model {model[:200]!r}. Give {folder}one of: {', '.join(names)}."
    )


def open_bundle(model: str | PathLike[str] | None) -> Bundle:
    """As `resolve_bundle`, for callers that store nothing, and so must create no database."""
    if model is not None and not isinstance(model, str):
        return find_bundle(fspath(model))
    could_be_stored = model is None or (NAME.fullmatch(model) and model not in shipped_names())
    settings = read_settings()
    if not (could_be_stored and (settings.database_url or any(settings.home.glob("*.db")))):
        return find_bundle(model)
    with Service(settings) as service:
        return resolve_bundle(service.database, model)


def check_name(what: str, name: str) -> None:
    """Names of models and schedules end up in paths and commands, so they are plain."""
    if not NAME.fullmatch(name):
        raise InputError(
            f"{name[:200]!r} cannot name a {what}. Use up to 64 letters, digits, dots, dashes and "
            "underscores, and start with a letter or digit."
        )


@cache
def shipped_bundle(name: str) -> Bundle:
    return find_bundle(name)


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


def is_folder(model: str) -> bool:
    try:
        return bool(model) and Path(model).is_dir()
    except OSError:  # Too long to be a path.
        return False
