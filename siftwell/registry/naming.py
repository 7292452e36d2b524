"""What people call a model, for wherever its hash is shown."""

from pathlib import Path

from siftwell.models.bundle import DEFAULT, find_bundle, shipped_names
from siftwell.registry.folders import is_folder
from siftwell.registry.lookup import existing_database
from siftwell.store.database import Database
from siftwell.store.registry import registered_models


class Titles(dict[str, str]):
    """By hash, `NAME (HASH)`. A model with no name has its hash alone."""

    def __missing__(self, model: str) -> str:
        return model


def model_names(database: Database | None) -> dict[str, str]:
    """By hash. With no database, only the shipped models have names."""
    names = {find_bundle(name).hash: name for name in (*shipped_names(), DEFAULT)}
    if database:
        names |= {each.hash: each.name for each in database.fetch(registered_models)}
    return names


def model_titles(database: Database | None) -> Titles:
    return Titles({model: f"{name} ({model})" for model, name in model_names(database).items()})


def title_of(model: str, asked_for: str | None) -> str:
    """For a model that `--model` led to. It opens the database only if the look-up had to."""
    if asked_for and asked_for != model:
        name = Path(asked_for).resolve().name if is_folder(asked_for) else asked_for
        return f"{name} ({model})"
    with existing_database() as database:
        return model_titles(database)[model]
