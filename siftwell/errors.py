"""Failures that a user can act on."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches


class SiftwellError(Exception):
    """Its message is one line: the cause, then the remedy. It never holds a password.

    The message may be stored, logged and sent, so it quotes no cell of a file or query. A wording
    that does is given as `quoting`, and only whoever gave the file is shown it, as `in_full`.
    """

    def __init__(self, message: str = "", *, quoting: str | None = None) -> None:
        super().__init__(message)
        self.in_full = quoting or message


class InputError(SiftwellError):
    """A file, column, option or request cannot be used as given."""

    def reworded(self, reword: Callable[[str], str]) -> "InputError":
        return InputError(reword(str(self)), quoting=reword(self.in_full))


class BundleError(SiftwellError):
    """A model bundle is missing, damaged or of an unknown format."""


class DeviceError(SiftwellError):
    """The device asked for does not exist, or can no longer compute."""


class NotFoundError(SiftwellError):
    """No job, model or other stored thing goes by the given name."""


class ForbiddenError(SiftwellError):
    """The caller's token does not reach what it asks for."""


class ConflictError(SiftwellError):
    """The request contradicts what is already stored."""


class UnavailableError(SiftwellError):
    """The database or the broker cannot be reached; the same call may succeed later."""


class UnconfirmedError(UnavailableError):
    """A submit broke off at its commit, so its job may exist."""

    def __init__(self, job_id: str) -> None:
        super().__init__(
            f"The submit broke off as job {job_id} was being committed. Look at that job's status "
            "before you submit again without a key."
        )
        self.job_id = job_id


def unknown_name(what: str, name: str, known: Iterable[str | None] | None) -> NotFoundError:
    """Suggests the likeliest of the `known` names. None is for a caller who may not see them."""
    names = sorted(filter(None, known or ()))
    if likely := ", ".join(map(repr, get_close_matches(name, names) or names[:10])):
        remedy = f"Try {likely}."
    else:
        remedy = "Check its spelling." if known is None else "There is none yet."
    return NotFoundError(f"No {what} is called {name!r}. {remedy}")
