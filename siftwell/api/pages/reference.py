"""The HTTP API's documentation as a page, drawn from its OpenAPI description.

It holds nothing that is stored, so it asks for no token and works while the database is down.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response

from siftwell.api.pages.rendering import page, render

router = APIRouter()

Schema = Mapping[str, Any]

_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "over",
    "maximum": "at most",
    "maxLength": "characters at most",
}


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    required: bool
    notes: str
    depth: int = 0


@dataclass(frozen=True)
class Content:
    media_types: list[str]
    kind: str
    fields: list[Field]


@dataclass(frozen=True)
class Operation:
    anchor: str
    method: str
    path: str
    description: str
    needs_token: bool
    parameters: dict[str, list[Field]]  # By where they go: path, query or header.
    body: Content | None
    status: str
    answer: Content


@router.get("/docs")
def reference_page(request: Request) -> Response:
    description = request.app.openapi()
    reader = _Reader(description["components"]["schemas"])
    sections: dict[str, list[Operation]] = {}
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            section = sections.setdefault(operation.get("tags", ["other"])[0], [])
            section.append(reader.operation(method, path, operation))
    failure = list(reader.fields({"$ref": "Failure"}))
    return page(render("docs.html", info=description["info"], sections=sections, failure=failure))


class _Reader:
    def __init__(self, named: Mapping[str, Schema]) -> None:
        self._named = named

    def operation(self, method: str, path: str, operation: Schema) -> Operation:
        parameters: dict[str, list[Field]] = {}
        for each in operation.get("parameters", []):
            field = self._field(each["name"], each["schema"], each.get("required", False))
            parameters.setdefault(each["in"], []).append(field)
        status, answer = min(operation["responses"].items())
        body = operation.get("requestBody")
        return Operation(
            anchor=operation["operationId"],
            method=method.upper(),
            path=path,
            description=operation.get("description", ""),
            needs_token="security" in operation,
            parameters=parameters,
            body=body and self._content(body),
            status=status,
            answer=self._content(answer),
        )

    def fields(self, schema: Schema, depth: int = 0) -> Iterator[Field]:
        """An object's fields, or those of a list's objects, each followed by its own."""
        for choice in self._choices(schema):
            if "items" in choice:
                yield from self.fields(choice["items"], depth)
            for name, inner in choice.get("properties", {}).items():
                yield self._field(name, inner, name in choice.get("required", ()), depth)
                yield from self.fields(inner, depth + 1)

    def _content(self, holder: Schema) -> Content:
        media = holder.get("content", {})
        schema = media.get("application/json", {}).get("schema")
        if not schema:
            return Content(list(media), "", [])
        return Content(list(media), self._kind(schema), list(self.fields(schema)))

    def _field(self, name: str, schema: Schema, required: bool, depth: int = 0) -> Field:
        limits = [
            f"{words} {choice[bound]:,.15g}"
            for choice in self._choices(schema)
            for bound, words in _BOUNDS.items()
            if bound in choice
        ]
        if schema.get("default") not in (None, []):
            limits.append(f"default {json.dumps(schema['default'])}")
        sentence = ", ".join(limits)
        sentence = sentence and f"{sentence[0].upper()}{sentence[1:]}."
        notes = f"{schema.get('description', '')} {sentence}".strip()
        return Field(name, self._kind(schema), required, notes, depth)

    def _kind(self, schema: Schema) -> str:
        kinds = []
        for choice in self._choices(schema):
            if "enum" in choice:
                kinds.append(" | ".join(map(str, choice["enum"])))
            elif "items" in choice:
                kinds.append(f"list of {self._kind(choice['items'])}")
            else:
                kinds.append(str(choice.get("format") or choice.get("type", "any")))
        return " or ".join(dict.fromkeys(kinds))

    def _choices(self, schema: Schema) -> list[Schema]:
        if "$ref" in schema:
            return self._choices(self._named[schema["$ref"].rpartition("/")[2]])
        if "anyOf" in schema:
            return [choice for each in schema["anyOf"] for choice in self._choices(each)]
        return [schema]
