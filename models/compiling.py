"""The one way in which this package compiles a function with Numba, and keeps the result."""

import hashlib
import pickle
import re
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import numba
from numba.core import caching, compiler, config, serialize
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORTED = re.compile(rb"^from (siftwell\.models\.[\w.]+) import", re.MULTILINE)


def compiled(function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the machine code on disk."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def vectorised(function: Function) -> Function:
    """For inner loops: inlined, free to reorder arithmetic, and with no reference counting.

    Only compiled code may call such a function, and it cannot allocate.
    """
    liberties = {"contract", "ninf", "nnan", "nsz", "reassoc"}
    options = {"fastmath": liberties, "forceinline": True, "error_model": "numpy", "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


class _KernelCache(caching.NullCache):  # type: ignore[misc]
    """A file for each kernel, signature and processor, in the first folder that takes it.

    Numba's own cache reads only from a folder that it can write to, fails where there is none,
    and watches no source file but the function's own.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        source = Path(function.__code__.co_filename)
        self._name = f"{source.stem}.{function.__name__}"
        self._stamp = _stamp_of(function.__module__)
        self._folders = [Path(config.CACHE_DIR, "siftwell")] if config.CACHE_DIR else []
        self._folders.append(source.parent / "__pycache__")
        with suppress(RuntimeError):  # A container's user may have no home.
            self._folders.append(user_cache_path("siftwell"))

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context.codegen()):
            try:
                stamp, checksum, code = path.read_bytes().split(b"\n", 2)
            except (OSError, ValueError):
                continue
            if (stamp, checksum) == (self._stamp, _digest(code)):
                # Machine code needs only the runtime, and not the slow start of the compiler.
                rtsys.initialize(context)
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        *parts, environments = result._reduce()
        # Those without constants do nothing but import half of Numba, and SciPy, at each load.
        code = serialize.dumps((*parts, [found for found in environments if found.consts]))
        for path in self._paths(signature, result.codegen):
            draft = path.with_suffix(f".{secrets.token_hex(8)}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(b"\n".join([self._stamp, _digest(code), code]))
                draft.replace(path)
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        key = _digest(repr((signature, codegen.magic_tuple(), sys.version_info[:2])).encode())
        return [folder / f"{self._name}.{key[:16].decode()}.kernel" for folder in self._folders]


@cache
def _stamp_of(module: str) -> bytes:
    """Changes with the compiler, and with any module whose code or constants a kernel may hold."""
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name] = Path(str(sys.modules[name].__file__)).read_bytes()
            waiting += map(bytes.decode, _IMPORTED.findall(sources[name]))
    versions = f"{numba.__version__} {llvmlite.__version__}".encode()
    return _digest(b"".join([versions, *sources.values()]))


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
