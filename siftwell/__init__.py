"""Siftwell scores reviews in bulk and sifts out the doubtful ones for people."""

from os import PathLike
from typing import TYPE_CHECKING

from siftwell.errors import SiftwellError

if TYPE_CHECKING:
    from siftwell.client import Client
    from siftwell.models.scorer import Scorer

__all__ = ["Client", "SiftwellError", "load"]


def load(model: str | PathLike[str] | None = None, device: str | None = None) -> "Scorer":
    """Load a model by its name or hash, or a bundle's folder, on `cpu`, `cuda` or `cuda:N`."""
    # Imported here so that `import siftwell` does not load torch.
    from siftwell.models.scorer import Scorer
    from siftwell.registry.lookup import open_bundle

    return Scorer(open_bundle(model), device)


def __getattr__(name: str) -> "type[Client]":
    # Every command imports this module, and few of them need httpx.
    if name != "Client":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from siftwell.client import Client

    return Client
