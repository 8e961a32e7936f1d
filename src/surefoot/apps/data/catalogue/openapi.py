"""A business system's own operations: read from OpenAPI 3 or Swagger 2, and attached to tables."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from surefoot import InputError
from surefoot.apps.data.catalogue.notes import listed
from surefoot.apps.data.names import HAN, singular
from surefoot.apps.data.shape import Json, Table, spelled

MAX_OPERATIONS = 5_000
# A model is shown an operation's schema, so it is written out only this far.
_SCHEMA_DEPTH, _SCHEMA_NODES = 8, 600

_METHODS = ("get", "post", "put", "patch", "delete")
_PLACES = ("path", "query", "header", "cookie", "body", "formData")
_FORM = "application/x-www-form-urlencoded"
_PLAIN_KEYWORDS: Json = {
    "enum": list, "description": str, "format": str, "minLength": int, "maxLength": int, "minItems": int,
    "maxItems": int, "minimum": int | float, "maximum": int | float,
}  # fmt: skip
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")


def read_api(document: object, url: str | None, earlier_url: str | None) -> Json:
    """`url`, and the `operations` in a form of our own."""
    if not isinstance(document, dict) or not isinstance(document.get("paths"), dict):
        raise InputError('This is not an OpenAPI document: it has no "paths".')
    try:
        operations = list(_operations(document))
        url = url or earlier_url or _server(document)
    except (AttributeError, TypeError, KeyError) as error:
        raise InputError(f"The OpenAPI document is malformed ({error!r:.200}). Check it with a validator.") from None
    if len(operations) > MAX_OPERATIONS:
        raise InputError(f"The API has over {MAX_OPERATIONS:,} operations. Leave out those that are not needed.")
    return {"url": checked_url(url), "operations": operations}


def checked_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url, re.IGNORECASE):
        raise InputError(
            "Give the API's address, such as https://erp.example.com/api. "
            "It takes no login or query: give credentials as a header."
        )
    return url.rstrip("/")


def _server(document: Json) -> str:
    if "host" in document:
        scheme = "https" if "https" in document.get("schemes", ["https"]) else "http"
        return f"{scheme}://{document['host']}{document.get('basePath', '')}"
    server = (document.get("servers") or [{"url": ""}])[0]
    return re.sub(r"\{(\w+)\}", lambda name: str(server["variables"][name[1]]["default"]), server["url"])


def _followed(document: Json, node: Any) -> Any:
    for _ in range(_SCHEMA_DEPTH):
        if not isinstance(node, dict) or not isinstance(reference := node.get("$ref"), str):
            return node
        node = document if reference.startswith("#/") else None
        for part in reference.split("/")[1:]:
            node = node.get(unquote(part).replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        if node is None:
            raise InputError(f'The OpenAPI document refers to "{reference:.200}", which is not in it. Bundle it first.')
    return {}


def _schema(document: Json, top: Any) -> Json:
    """Plain JSON Schema, with references written out and only the keywords that all versions agree on."""
    nodes = 0

    def convert(given: Any, above: tuple[int, ...]) -> Json:
        nonlocal nodes
        nodes, node = nodes + 1, _followed(document, given)
        if not isinstance(node, dict) or id(node) in above or len(above) > _SCHEMA_DEPTH or nodes > _SCHEMA_NODES:
            return {}
        above += (id(node),)
        schema = {key: node[key] for key, kind in _PLAIN_KEYWORDS.items() if isinstance(node.get(key), kind)}
        if "enum" in schema:
            plain = [each for each in schema["enum"] if not isinstance(each, list | dict)]
            schema["enum"] = [_as_type(each, node.get("type")) for each in plain]
        if types := [each for each in listed(node.get("type", [])) if each in _TYPES]:
            schema["type"] = [*types, "null"] if node.get("nullable") else types if types[1:] else types[0]
        if "items" in node:
            schema["items"] = convert(node["items"], above)
        if options := node.get("oneOf") or node.get("anyOf"):
            schema["anyOf"] = [convert(each, above) for each in options]
        inside = {name: each for name, each in node.get("properties", {}).items() if not _is_read_only(each)}
        properties = {str(name): convert(each, above) for name, each in inside.items()}
        required = list(node["required"]) if isinstance(node.get("required"), list) else []
        for part in (convert(each, above) for each in node.get("allOf", ())):
            properties, required, schema = (
                part.get("properties", {}) | properties,
                required + part.get("required", []),
                part | schema,
            )
        if properties:
            # A field that the model has made up would be dropped by the API without a word.
            is_open = bool(node.get("additionalProperties") or options)
            required = [name for name in dict.fromkeys(required) if name in properties]
            schema |= {"type": schema.get("type", "object"), "properties": properties, "required": required}
            schema["additionalProperties"] = is_open
        return schema

    return convert(top, ())


def _as_type(value: object, kind: object) -> object:
    """Generators write an integer's choices as text, and YAML a string's as numbers. No value could fit both."""
    if value is None or (isinstance(value, int | float) and kind != "string"):
        return value
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if kind in ("integer", "number", "boolean") and re.fullmatch(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?|true|false", text):
        return json.loads(text)
    return text


def _is_read_only(node: object) -> bool:
    return isinstance(node, dict) and node.get("readOnly") is True


def _operations(document: Json) -> Iterator[Json]:
    taken = set()
    for path, given in document["paths"].items():
        item = _followed(document, given)
        for method in (method for method in _METHODS if path.startswith("/") and method in item):
            operation = item[method]
            name = str(operation.get("operationId") or "")
            taken.add(name := name if name and name not in taken else f"{method.upper()} {path}")
            parameters = [
                _followed(document, each) for each in item.get("parameters", []) + operation.get("parameters", [])
            ]
            yield {
                "id": name,
                "method": method.upper(),
                "path": path,
                "summary": str(operation.get("summary") or operation.get("description") or "")[:500],
                "tags": list(map(str, operation.get("tags", []))),
                "tables": list(map(str, listed(operation.get("x-table") or item.get("x-table") or []))),
                **_arguments(document, path, operation, parameters),
                **_key_header(parameters),
            }


def _key_header(parameters: list[Json]) -> Json:
    """An operation that lists such a header has declared that it applies a repeated request only once."""
    names = (each["name"] for each in parameters if each["in"] == "header")
    return next(({"keyHeader": name} for name in names if re.fullmatch(r"(?i)(x-)?idempotency-key", name)), {})


def _arguments(document: Json, path: str, operation: Json, parameters: list[Json]) -> Json:
    """`arguments` is one schema, for `path`, `query` and `body`."""

    def gathered(place: str, more: Json) -> Json | None:
        here = {each["name"]: each for each in parameters if each["in"] == place}
        properties = more | {name: each.get("schema", each) for name, each in here.items()}
        required = [*more, *(name for name, each in here.items() if each.get("required"))]
        return _schema(document, {"properties": properties, "required": required}) if properties else None

    for each in (each for each in parameters if each["in"] not in _PLACES):
        said = f'{path}: parameter "{each["name"]}" is "in": "{each["in"]}".'
        raise InputError(f"{said:.500} It must be one of: {', '.join(_PLACES)}.")
    content = _followed(document, operation.get("requestBody", {})).get("content", {})
    bodies = [each.get("schema", {}) for each in parameters if each["in"] == "body"]
    bodies += [each.get("schema", {}) for kind, each in content.items() if "json" in kind or kind == "*/*"]
    form = _schema(document, content[_FORM].get("schema")) if _FORM in content else gathered("formData", {})
    parts = {
        "path": gathered("path", {name: {} for name in re.findall(r"\{([^{}]+)\}", path)}),
        "query": gathered("query", {}),
        "body": _schema(document, bodies[0]) if bodies else form,
    }
    properties = {name: part for name, part in parts.items() if part is not None}
    required = [name for name, part in properties.items() if part.get("required") or name == "body"]
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return {"arguments": schema, "isForm": not bodies and form is not None}


def attached(operations: list[Json], tables: Mapping[str, Table], given: Json) -> list[Json]:
    """Each with its `tables`: as the notes or `x-table` say, or else those that its path or tags name."""
    endings: dict[tuple[str, ...], list[str]] = {}
    for table in (table for table in tables.values() if not table.is_view):
        named = singular(table.bare_name)
        for ending in (named[start:] for start in range(len(named))):
            endings.setdefault(ending, []).append(table.name)

    def named_by(text: str) -> list[str]:
        said = singular(text)
        runs = [said[start:end] for start in range(len(said)) for end in range(start + 1, len(said) + 1)]
        return [min(endings[run], key=len) for run in runs if run in endings]

    def commented_as(tag: str) -> list[str]:
        subject = re.sub(r"(管理|接口|模块|信息)+$", "", tag)
        found = [name for name, table in tables.items() if HAN.match(subject) and table.comment.startswith(subject)]
        return sorted(found, key=len)[:1]

    def guessed(operation: Json) -> list[str]:
        by_tags = (name for tag in operation["tags"] for name in named_by(tag) or commented_as(tag))
        path = re.sub(r"\{.*?\}", " ", urlsplit(operation["path"]).path)[:500]
        return named_by(path) or list(by_tags) or named_by(operation["id"][:500])

    def tables_of(operation: Json) -> list[str]:
        names = listed(given.get(operation["id"], [])) or operation["tables"] or guessed(operation)
        return list(dict.fromkeys(found for name in names if (found := spelled(name, tables))))

    return [operation | {"tables": tables_of(operation)} for operation in operations]
