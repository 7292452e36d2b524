"""Where in nested JSON the reviews are: at the path of `--records`, or at a plain guess."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from siftwell.errors import InputError
from siftwell.files.columns.choice import ColumnChoice
from siftwell.files.columns.names import Column, rank_of
from siftwell.files.json.scanner import TOO_DEEP
from siftwell.files.limits import HEAD_ROWS, MAX_NESTING

Record = dict[str, Any]
Path = tuple[str, ...]

_ANY_KEY = "*"
_CONTAINERS = {dict, list}
_DEEPEST_GUESS = 5
_REPLIES = re.compile("repl(y|ies)|answer|(owner|developer|seller).?response", re.IGNORECASE)
_USUAL_LISTS = re.compile("review|^(data|edges|entry|items|records|results?|rows)$", re.IGNORECASE)
_LANGUAGE = re.compile(r"[a-z]{2}([-_][A-Za-z]{2,4})?")


def parse_path(text: str) -> Path:
    """Lists are entered without being named, so `data[].reviews[]` is `data.reviews`."""
    return tuple(filter(None, re.sub(r"^\$|\[\*?\]", "", text).split(".")))


def values_at(value: object, path: Path) -> Iterator[list[Any]]:
    """What lies at the path, each find as a list of records."""
    if not path:
        yield value if isinstance(value, list) else [value]
    elif isinstance(value, list):
        for item in value:
            yield from values_at(item, path) if isinstance(item, dict) else ()
    elif isinstance(value, dict):
        for key, inner in value.items():
            steps = (key,) if path[0] == _ANY_KEY else tuple(key.split("."))
            is_named = path[0] == _ANY_KEY or path[: len(steps)] == steps
            # A count or a link beside the lists is no review.
            if is_named and type(inner) in _CONTAINERS:
                yield from values_at(inner, path[len(steps) :])


def guess_path(values: Sequence[object], choice: ColumnChoice) -> Path:
    """The list whose objects look more like reviews than the file's first values themselves."""
    holders = [value for value in values if isinstance(value, dict)]
    flat = [flattened(holder, choice) for holder in holders]
    rival = _sureness(flat, choice)
    lists: dict[Path, list[Any]] = defaultdict(list)
    for holder in holders:
        for path, items in _lists_in(holder, ()):
            # A lone key is often a name or a date, and differs from one value to the next.
            general = (_ANY_KEY, *path[1:]) if len(holder) == 1 else path
            lists[general] += items[: HEAD_ROWS - len(lists[general])]
    # An answer's "message": "ok" stays the same, where real comments differ.
    said = {item for each in flat for item in _strings(each).items() if choice.sureness(item[:1])}
    is_answer = len(said) < 2 and all(key.casefold() == "message" for key, _ in said)
    found = {}
    for path, items in lists.items():
        records = [flattened(item, choice) for item in items if isinstance(item, dict)]
        sureness, is_named = _sureness(records, choice), bool(_USUAL_LISTS.search(path[-1]))
        is_sure = rival < 2 and (path[-1].casefold() == "reviews" or path == (_ANY_KEY,))
        if is_sure or (sureness > rival and (is_named or is_answer)):
            # Beside a list of texts, one that has at most descriptions is of something else.
            found[path] = (is_named, bool(items), min(sureness, 2))
    if not found:
        is_empty_page = rival == 0 and len(holders) == 1 and _is_empty_page(holders[0])
        found = {path: (False, False, 0) for path in lists if is_empty_page}
    paths = [path for path in found if found[path] == max(found.values())]
    if len(paths) > 1 and lists[paths[0]]:
        raise _several_lists(paths)
    return tuple(".".join(paths[0]).split(".")) if paths else ()


def _lists_in(holder: Record, above: Path) -> Iterator[tuple[Path, list[Any]]]:
    for key, inner in holder.items():
        if _REPLIES.search(key) and (above or len(holder) > 1):
            continue
        if isinstance(inner, list):
            yield (*above, key), inner
        elif isinstance(inner, dict) and len(above) + 1 < _DEEPEST_GUESS:
            yield from _lists_in(inner, (*above, key))


def _is_empty_page(holder: Record) -> bool:
    """Such as {"ratings": [], "next_page": null, "count": 0}."""
    return all(not value or str(value).isdigit() for value in holder.values())


def _several_lists(paths: Sequence[Path]) -> InputError:
    cause = "holds several lists of reviews; name their path with --records"
    alike = (path for path in paths if len(path) == len(paths[0]))
    steps = (keys[0] if len(set(keys)) == 1 else _ANY_KEY for keys in zip(*alike, strict=True))
    return InputError(
        cause,
        quoting=f"{cause}, such as --records {'.'.join(steps)!r} for every one, "
        f"or {'.'.join(paths[0])!r} for the first",
    )


def _strings(record: Record) -> dict[str, str | None]:
    return {key: value for key, value in record.items() if isinstance(value, str | None)}


def _sureness(records: Iterable[Record], choice: ColumnChoice) -> int:
    shapes = {tuple(_strings(record)) for record in islice(records, HEAD_ROWS)}
    return max(map(choice.sureness, shapes), default=0)


def flattened(record: Record, choice: ColumnChoice) -> Record:
    """Nested fields get dotted names, such as `attributes.body`."""
    if _CONTAINERS.isdisjoint(map(type, record.values())):
        return record
    return dict(_fields(record, "", [each for each in choice.columns if each.holds_words], 1))


def _fields(
    record: Record, prefix: str, texts: Sequence[Column], depth: int
) -> Iterator[tuple[str, Any]]:
    if depth > MAX_NESTING:
        raise InputError(TOO_DEEP)
    for key, value in record.items():
        name = prefix + key
        if isinstance(value, list):
            yield name, value
            if _is_tagged(value):
                for item in value:
                    yield from _fields(item, f"{name}.", texts, depth + 1)
        elif isinstance(value, dict):
            if any(rank_of(text, name) for text in texts):
                yield from _by_language(name, value, texts)
            yield from _fields(value, f"{name}.", texts, depth + 1)
        else:
            yield name, value


def _is_tagged(items: list[Any]) -> bool:
    """Whether it is one object spelled as a list: [{"userComment": {...}}, {"reply": {...}}]."""
    if not (items and all(isinstance(item, dict) and len(item) == 1 for item in items)):
        return False
    tags = {key: value for item in items for key, value in item.items()}
    return len(tags) == len(items) and isinstance(next(iter(tags.values())), dict)


def _by_language(name: str, value: Record, texts: Sequence[Column]) -> Iterator[tuple[str, Any]]:
    """The text in {"en": "..."}, if that is what the object holds."""
    said = {key: text for key, text in _strings(value).items() if _LANGUAGE.fullmatch(key)}
    if len(said) < len(value):
        said.pop("id", None)  # Among other fields, it is not Indonesian.
        if not said or any(rank_of(text, key) for text in texts for key in value):
            return
    yield name, next(filter(None, said.values()), None)
