"""The shape that data must have: a JSON Schema, or any type that Pydantic can validate."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pydantic

from surefoot import PermanentError
from surefoot.ai.reply import Json

# The model is shown this many faults, each cut short: the rest would only cost tokens.
_SHOWN_FAULTS = 8
_FAULT_CHARS = 300
_CONSTRAINING = {"type", "properties", "items", "required", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}


@dataclass(frozen=True, slots=True)
class Shape:
    """A JSON Schema with its validator. `accept(value)` returns the data, or raises a `ValueError` for the model."""

    schema: Json
    accept: Callable[[Any], Any]

    @classmethod
    def of(cls, given: Any, label: str = "`schema`") -> "Shape":
        return _from_schema(dict(given), label) if isinstance(given, Mapping) else _from_type(given, label)


def subschemas(schema: object) -> Iterator[Json]:
    """Every object in a schema, itself included."""
    if isinstance(schema, dict):
        yield schema
    for child in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from subschemas(child)


def _from_schema(schema: Json, label: str) -> Shape:
    import jsonschema
    import referencing.exceptions
    import referencing.jsonschema

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise PermanentError(f"{label} is not a JSON Schema: at {error.json_path}, {error.message}") from None
    if schema and not schema.keys() & _CONSTRAINING:
        raise PermanentError(f"{label} would accept anything. Write it as {{type: object, properties: {{...}}}}.")
    # The registry is empty because the default one would fetch any URL that a $ref names.
    registry: Any = referencing.Registry()
    resolver = registry.resolver_with_root(referencing.jsonschema.DRAFT202012.create_resource(schema))
    for reference in (part["$ref"] for part in subschemas(schema) if isinstance(part.get("$ref"), str)):
        try:
            resolver.lookup(reference)
        except referencing.exceptions.Unresolvable:
            raise PermanentError(f'{label} refers to "{reference}", which is not in it. Put it under $defs.') from None
    validator = kind(schema, registry=registry, format_checker=kind.FORMAT_CHECKER)

    def accept(value: Any) -> Any:
        if faults := _listed((error.absolute_path, error.message) for error in validator.iter_errors(value)):
            raise ValueError(faults)
        return value

    return Shape(schema, accept)


def _from_type(hint: Any, label: str) -> Shape:
    refusal = PermanentError(f"{label} must be a JSON Schema or a type such as a Pydantic model, not {hint!r:.80}.")
    if isinstance(hint, str | list | int | float):
        raise refusal
    try:
        adapter = pydantic.TypeAdapter(hint)
        schema = adapter.json_schema()
    except pydantic.PydanticUserError:
        raise refusal from None

    def accept(value: Any) -> Any:
        try:
            # From JSON, so that a strict model still takes a date written as text.
            return adapter.validate_json(json.dumps(value))
        except pydantic.ValidationError as error:
            raise ValueError(_listed((fault["loc"], fault["msg"]) for fault in error.errors())) from None

    return Shape(schema, accept)


def _listed(faults: Iterable[tuple[Iterable[str | int], str]]) -> str:
    lines = [
        f"{'.'.join(map(str, path)) or 'the value'}: {_shortened(message)}"
        for path, message in itertools.islice(faults, _SHOWN_FAULTS)
    ]
    return f"The JSON does not fit the schema: {'; '.join(lines)}" if lines else ""


def _shortened(message: str) -> str:
    # The middle is cut, because a message opens with the whole value and ends with what is wrong with it.
    half = _FAULT_CHARS // 2
    return message if len(message) <= _FAULT_CHARS else f"{message[:half]}…{message[-half:]}"
