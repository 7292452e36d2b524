"""A client of Siftwell's HTTP API. The build adds `client` and `errors` from the main package."""

from .client import Client, RefusedError
from .errors import InputError, SiftwellError, UnavailableError

__all__ = ["Client", "InputError", "RefusedError", "SiftwellError", "UnavailableError"]
