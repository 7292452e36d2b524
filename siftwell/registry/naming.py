"""What people call a model, for wherever its hash is shown."""

from siftwell.models.bundle import DEFAULT, shipped_names
from siftwell.registry.lookup import shipped_bundle
from siftwell.store.database import Database
from siftwell.store.registry import registered_models


class Titles(dict[str, str]):
    """By hash, `NAME (HASH)`. A model with no name has its hash alone."""

    def __missing__(self, model: str) -> str:
        return model


def model_titles(database: Database | None) -> Titles:
    """With no database, only the shipped models have names."""
    names = {shipped_bundle(name).hash: name for name in (*shipped_names(), DEFAULT)}
    if database:
        names |= {each.hash: each.name for each in database.fetch(registered_models)}
    return Titles({model: f"{name} ({model})" for model, name in names.items()})
