"""A model as three files, named by their hash. Reading one loads no torch and runs no code."""

import hashlib
import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from siftwell.errors import BundleError, InputError
from siftwell.models.columns import labels_of, output_fields
from siftwell.models.manifest import FORMAT, Manifest
from siftwell.records import result_schema

MANIFEST, VOCABULARY, WEIGHTS = FILES = ("model.json", "vocabulary.json", "weights.safetensors")
DEFAULT = "default"

_SHIPPED = Path(__file__).parent / "shipped"
_REMEDY = "Copy the whole bundle again, or train it anew."


@dataclass(frozen=True)
class Bundle:
    hash: str
    manifest: Manifest = field(repr=False)
    files: Mapping[str, bytes] = field(repr=False)

    @property
    def labels(self) -> tuple[str, ...]:
        return labels_of(self.manifest.task)

    @property
    def threshold(self) -> float:
        return self.manifest.threshold

    @cached_property
    def result_schema(self) -> pa.Schema:
        return result_schema(output_fields(self.manifest))

    def words(self) -> list[str]:
        return TypeAdapter(list[str]).validate_json(self.files[VOCABULARY])

    def weights(self) -> dict[str, NDArray[np.float16]]:
        return safetensors.numpy.load(self.files[WEIGHTS])


def build_bundle(
    manifest: Manifest, words: Sequence[str], weights: Mapping[str, NDArray[np.floating]]
) -> Bundle:
    halved = {name: values.astype(np.float16) for name, values in weights.items()}
    files = {
        VOCABULARY: json.dumps(words, ensure_ascii=False, separators=(",", ":")).encode(),
        WEIGHTS: safetensors.numpy.save(halved),
    }
    checksums = {name: _sha256(content) for name, content in files.items()}
    summed = manifest.model_copy(update={"checksums": checksums})
    return parse_bundle({MANIFEST: summed.model_dump_json(indent=1).encode(), **files})


def parse_bundle(files: Mapping[str, bytes]) -> Bundle:
    if missing := [name for name in FILES if name not in files]:
        raise damaged(f"it has no {' or '.join(missing)}")
    manifest = _parse_manifest(files[MANIFEST])
    if _sha256(files[WEIGHTS]) != manifest.checksums.get(WEIGHTS):
        raise damaged(f"{WEIGHTS} does not match its checksum")
    if _sha256(files[VOCABULARY]) != manifest.checksums.get(VOCABULARY):
        raise damaged(f"{VOCABULARY} is not the vocabulary that its weights were trained with")
    # The manifest holds the other files' checksums, so its hash covers all three.
    return Bundle(_sha256(files[MANIFEST])[:16], manifest, {name: files[name] for name in FILES})


def read_bundle(folder: str | PathLike[str]) -> Bundle:
    paths = [Path(folder, name) for name in FILES]
    try:
        return parse_bundle({path.name: path.read_bytes() for path in paths if path.exists()})
    except OSError as error:
        raise BundleError(f"Cannot read {error.filename}: {error.strerror}. {_REMEDY}") from error
    except BundleError as error:
        raise BundleError(f"{folder}: {error}") from error


def check_destination(folder: str | PathLike[str]) -> None:
    """A bundle never replaces anything, since a trained model may exist nowhere else."""
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{folder} already exists. Name a new folder, or remove that one first.")


def write_bundle(bundle: Bundle, folder: str | PathLike[str]) -> None:
    """The folder appears whole or not at all. One that holds this same bundle is left as it is."""
    path = Path(folder).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft = Path(scratch, "bundle")
        draft.mkdir()
        for name, content in bundle.files.items():
            (draft / name).write_bytes(content)
        try:
            draft.rename(path)
        except OSError:
            if not (path / MANIFEST).exists() or read_bundle(path).hash != bundle.hash:
                check_destination(folder)
                raise


def shipped_names() -> list[str]:
    return sorted(manifest.parent.name for manifest in _SHIPPED.glob(f"*/{MANIFEST}"))


@cache
def find_bundle(name: str = DEFAULT) -> Bundle:
    """A shipped bundle. What a user calls a model is looked up by `siftwell.registry.lookup`."""
    return read_bundle(_SHIPPED / name)


def damaged(cause: str) -> BundleError:
    return BundleError(f"The model bundle is damaged: {cause}. {_REMEDY}")


def _parse_manifest(content: bytes) -> Manifest:
    try:
        return Manifest.model_validate_json(content)
    except ValidationError as error:
        first = min(error.errors(), key=lambda found: found["loc"] != ("format",))
        if first["loc"] == ("format",):
            raise BundleError(
                f"The model bundle has format {first['input']!r}, and this release reads formats "
                f"up to {FORMAT}. Upgrade Siftwell."
            ) from error
        place = ".".join(map(str, first["loc"]))
        raise damaged(f"{MANIFEST}: {place} {first['msg']}") from error


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
