"""Checks a run's input at submission, and gives the form in which it is stored."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

from surefoot.flows.signatures import Parameter
from surefoot.model import instances, tags, values
from surefoot.model.conversion import Unfaithful, check
from surefoot.model.errors import InputError, UnstorableValue, ValidationIssue, did_you_mean
from surefoot.model.hints import NO_HINT, is_json

_CHANGED = "changed"
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")


def storable(value: object, what: str) -> str:
    """The stored form of a value that a person gave. Raise `InputError` if it has none."""
    try:
        return values.pack(value, what)
    except UnstorableValue as error:
        raise InputError(str(error)) from None


def plain_input(flow: str, given: object) -> dict[str, Any]:
    """The given input as tagged JSON. Raise `InputError` unless it is an object that can be stored."""
    plain = values.unpack(storable({} if given is None else given, "The input"))
    if not isinstance(plain, dict):
        raise InputError(f'The input of flow "{flow}" must be a JSON object, not {tags.json_type(plain).__name__}.')
    return plain


def check_against_model(flow: str, model: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Validate an input with the flow's model. Defaults are filled in now, so that every attempt sees the same."""
    try:
        checked, faults = check(given, model, "The input")
    except Unfaithful as error:
        raise invalid_input(flow, [str(error)]) from None
    except Exception as error:
        raise invalid_input(flow, [f"{model.__name__} raised {type(error).__name__}: {error}"]) from error
    if faults:
        raise invalid_input(flow, faults)
    return plain_input(flow, dict(iter(checked)))


def check_again(flow: str, model: Any, stored: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A stored input with changes. What is not changed has passed the model's validators, and must stay as it is."""
    if not changes and model.model_fields.keys() <= stored.keys():
        return stored
    after = check_against_model(flow, model, tags.container(stored | changes))
    try:
        before = check_against_model(flow, model, stored)
    except InputError:
        before = after  # the changes are what make it valid
    kept = {
        name: stored[name] for name in after if name in stored and name not in changes and before[name] == after[name]
    }
    twice = [name for name in stored if name in after and name not in changes and before[name] != stored[name]]
    if twice and (model.__pydantic_decorators__.model_validators or any(name not in kept for name in twice)):
        reason = f"{model.__name__} would change it twice, and compute from that. Give it again, as you first did."
        raise invalid_input(flow, [f"{name}: {reason}" for name in twice])
    return after | kept


def to_stored(checked: dict[str, Any], given: Mapping[str, Any], also: Iterable[str] = ()) -> str:
    """Pack an input, noting the names that validation changed, so that a later edit is validated the same way."""
    text = storable(checked, "The input")
    changed = {name for name in given if name in checked and checked[name] != given[name]}
    return values.join(text, {_CHANGED: sorted({*changed, *also})}) if changed or also else text


def changed_by_checking(stored: str) -> list[str]:
    return list(values.split(stored)[1].get(_CHANGED, ()))


def fields_of(declared: Any) -> Collection[str] | None:
    return _properties(declared) if isinstance(declared, Mapping) else getattr(declared, "model_fields", None)


def _is_whole_schema(declared: Mapping[str, Any]) -> bool:
    return declared.get("type") == "object" and isinstance(declared.get("properties"), Mapping)


def _properties(declared: Mapping[str, Any]) -> Mapping[str, Any]:
    return cast("Mapping[str, Any]", declared["properties"]) if _is_whole_schema(declared) else declared


def schema_of(declared: Any, issues: list[ValidationIssue]) -> dict[str, Any] | None:
    """Build the input's schema from properties. Each is required, unless it has a default or `required: false`."""
    if declared is None or hasattr(declared, "model_fields"):
        return None
    if not isinstance(declared, Mapping):
        issues.append(
            ValidationIssue(f"input must be JSON Schema properties or a Pydantic model, not {declared!r:.60}.", "input")
        )
        return None
    properties, required = {}, []
    for name, written in _properties(declared).items():
        schema = {"type": written} if isinstance(written, str) else {} if written is None else written
        if isinstance(schema, Mapping):
            schema = _as_typed(dict(schema))
            is_required = schema.pop("required") if isinstance(schema.get("required"), bool) else True
            required += [name] if is_required and "default" not in schema else []
        if fault := _schema_fault(schema):
            issues.append(ValidationIssue(f'input "{name}": {fault}', "input", name))
        properties[name] = {} if fault else schema
    if _is_whole_schema(declared):
        required = [name for name in properties if name in declared.get("required", ())]
    return {"type": "object", "properties": properties, "required": required}


def _as_typed(schema: dict[str, Any]) -> dict[str, Any]:
    """Under `type: string`, a default or a choice that YAML read as a number is the text that was typed."""

    def text(value: Any) -> Any:
        return str(value) if tags.json_type(value) in (int, float) else value

    if schema.get("type") == "string":
        schema |= {name: text(schema[name]) for name in ("default", "const") if name in schema}
        schema |= {"enum": list(map(text, schema["enum"]))} if isinstance(schema.get("enum"), list) else {}
    elif schema.get("type") in ("integer", "number") and "default" in schema:
        schema["default"] = tags.untagged(schema["default"])
    return schema


def _schema_fault(schema: Any) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError

    if not isinstance(schema, dict):
        return "write it like {type: string}."
    if isinstance(kind := schema.get("type"), str) and kind not in _TYPES:
        return f'there is no type "{kind}". The types are: {", ".join(_TYPES)}.'
    # The validator would fetch whatever file or address one names.
    if reference := re.search(r'"(\$(?:ref|dynamicRef|recursiveRef))"', values.encode(schema)):
        return f"{reference[1]} is not supported. A YAML alias can repeat a schema."
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return f"it is not a valid JSON Schema: {error.message}."
    if schema.get("default") is not None and not Draft202012Validator(schema).is_valid(schema["default"]):
        return "its default does not fit its own schema."
    return None


def check_against_schema(flow: str, schema: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, FormatChecker

    texts = [name for name, own in schema["properties"].items() if own.get("type") == "string"]
    given = given | {name: typed for name in texts if (typed := tags.spelling_of(given.get(name)))}
    faults = [f"{name}: missing." for name in schema["required"] if name not in given]
    for name, own in schema["properties"].items():
        if name in given and (given[name] is not None or name in schema["required"]):
            for error in itertools.islice(
                Draft202012Validator(own, format_checker=FormatChecker()).iter_errors(given[name]), 10
            ):
                # The message leaves out the value itself, which may be large or secret.
                reason = error.message.replace(repr(error.instance), "it", 1)[:300]
                faults.append(f"{'.'.join(map(str, [name, *error.absolute_path]))}: {reason}.")
    if faults := faults + list(_misspelt(given, schema["properties"])):
        raise invalid_input(flow, faults)
    return given | {name: own.get("default") for name, own in schema["properties"].items() if name not in given}


def described(model: Any, wanted: Mapping[str, Sequence[tuple[str, Parameter]]]) -> dict[str, Any]:
    """Describe the input as JSON Schema. A type with no schema is shown as any, but is still checked on submission."""
    from pydantic import PydanticUserError, create_model

    try:
        if model is None:
            # By alias, since a parameter may have a name that a model keeps for itself.
            fields: dict[str, Any] = {f"f{n}": _field(name, uses) for n, (name, uses) in enumerate(wanted.items())}
            model = create_model("Input", **fields)
        return cast("dict[str, Any]", model.model_json_schema())
    except PydanticUserError:
        return {"type": "object", "properties": {name: {} for name in wanted}}


def _field(name: str, uses: Sequence[tuple[str, Parameter]]) -> tuple[Any, Any]:
    from pydantic import Field

    first = max((parameter for _, parameter in uses), key=lambda each: (each.required, each.hint is not NO_HINT))
    default = ... if first.required else first.default if isinstance(first.default, str | int | float) else None
    return Any if first.hint is NO_HINT else first.hint, Field(default, alias=name, title=name)


def check_against_parameters(
    flow: str, wanted: Mapping[str, Sequence[tuple[str, Parameter]]], given: dict[str, Any]
) -> dict[str, Any]:
    """Check an input against the steps' parameters. `wanted` gives, for each name, the steps that take it."""
    faults: dict[str, None] = {}
    checked = dict(given)
    for name, uses in wanted.items():
        if name in given:
            faults.update(dict.fromkeys(_check_value(name, [parameter for _, parameter in uses], checked)))
        elif needing := next((step for step, parameter in uses if parameter.required), None):
            faults[f'{name}: missing. Step "{needing}" needs it.'] = None
    faults.update(dict.fromkeys(_misspelt(given, wanted)))
    if faults:
        raise invalid_input(flow, list(faults))
    return checked


def _misspelt(given: Mapping[str, Any], wanted: Collection[str]) -> Iterator[str]:
    """Report keys that look like a misspelt input, which would leave a default in force. Others are allowed."""
    absent = [name for name in wanted if name not in given]
    for key in given.keys() - set(wanted) if absent else ():
        if meant := did_you_mean(key.lower(), absent, 0.8):
            yield f"{key}: no step takes it.{meant}"


def _check_value(name: str, parameters: list[Parameter], checked: dict[str, Any]) -> list[str]:
    faults: list[str] = []
    for hint in {repr(each.hint): each.hint for each in parameters}.values():
        value = checked[name]
        if hint in (NO_HINT, Any, type(value)) or (value is None and all(each.default is None for each in parameters)):
            continue
        try:
            converted, found = check(value, hint, f'Input "{name}"', name)
        except Unfaithful as error:
            faults.append(str(error))
        except Exception as error:
            faults.append(f"{name}: checking it raised {type(error).__name__}: {error}")
        else:
            faults += found
            # These hints convert nothing later on, so "3" for an int must be stored as 3.
            if not found and hint in (int, float, bool) and (hint, type(value)) != (float, int):
                checked[name] = converted
            elif not found and not is_json(hint):
                checked[name] = _with_defaults(value, converted)
    return faults


def _with_defaults(given: Any, made: Any) -> Any:
    """Add what default factories gave, such as a new id, so that every step and attempt sees the same."""
    if isinstance(given, list) and isinstance(made, list | tuple) and len(given) == len(made):
        return tags.container(list(map(_with_defaults, given, made)), like=given)
    if not isinstance(given, dict) or tags.kind_of(given) == tags.Kind.INSTANCE:
        return given
    is_instance = instances.has_fields(type(made))
    parts = instances.stored_fields(made) if is_instance else made if isinstance(made, dict) else {}
    if is_instance and instances.is_root_model(type(made)):
        return _with_defaults(given, made.root)
    filled = {key: _with_defaults(each, parts.get(key)) for key, each in given.items()}
    for name in instances.made_by_factories(made, given) if is_instance else ():
        with contextlib.suppress(UnstorableValue):
            filled[name] = values.unpack(values.pack(parts[name]))
    return tags.container(filled, like=given)


def invalid_input(flow: str, faults: list[str]) -> InputError:
    return InputError(f'The input of flow "{flow}" is not valid:', faults)
