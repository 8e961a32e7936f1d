"""A flow written in YAML, to its declaration."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from surefoot.flows import kinds
from surefoot.flows.definition import Declaration
from surefoot.flows.options import Declared, declare, unknown_key
from surefoot.flows.yaml_text import Document, Unreadable
from surefoot.model.errors import InputError, ValidationIssue
from surefoot.model.validation import step_issue

KEYS = ("name", "description", "input", "variables", "schedule", "steps")
_WORDS = {"yes": True, "on": True, "no": False, "off": False}


def read_flow(text: str, label: str, default_name: str) -> tuple[Declaration, Callable[[Callable[[str], Any]], None]]:
    """The flow without its steps, and a function that adds them, given a way to load child flows.

    The steps are added later so that a flow can be its own child. `label` names the file in messages.
    """
    try:
        document = Document(text)
    except Unreadable as error:
        raise InputError(f"{label}:{error.line}: {error.reason}") from None
    top = document.value
    if not isinstance(top, dict):
        advice = " Use a plain colon and a space after a key, not the full-width one." if "：" in text else ""
        raise InputError(f'{label}:1: a flow is a mapping with "name" and "steps".{advice}')

    def describe(issues: Sequence[ValidationIssue]) -> list[str]:
        located = [(document.line_of(issue.path), str(issue)) for issue in issues if issue] + document.faults
        return [
            f"{label}:{line}: {message}" for line, message in sorted(dict.fromkeys(located), key=lambda each: each[0])
        ]

    name = default_name if top.get("name") is None else str(top["name"])
    flow = Declaration(
        name, top.get("input"), top.get("variables"), top.get("schedule"), source=text, describe=describe
    )
    flow.description = top.get("description") and str(top["description"])
    # A key that starts with "x-" is a place for anchors.
    flow.issues += (
        ValidationIssue(unknown_key(key, KEYS), key)
        for key in top
        if key not in KEYS and not key.startswith(("x-", "$"))
    )
    for key, value in flow.variables.items() if isinstance(flow.variables, dict) else ():
        if "{{" in str(value):
            fault = f'variable "{key}": a first value cannot be a template. Compute it in a step, with set.'
            flow.issues.append(ValidationIssue(fault, "variables", key))
    flow.issues += [ValidationIssue("")] if document.faults else []

    def add_steps(load_child: Callable[[str], Any]) -> None:
        steps = top.get("steps") or {}
        if not isinstance(steps, dict):
            flow.issues.append(
                ValidationIssue("steps must map each step's name to its options, and not be a list.", "steps")
            )
            return
        flow.steps += (_step(name, options, steps, load_child) for name, options in steps.items())

    return flow, add_steps


def _step(name: str, written: Any, steps: Mapping[str, Any], load_child: Callable[[str], Any]) -> Declared:
    if not isinstance(written, dict):
        step = declare(name, {"use": kinds.VALUE})
        step.issues.append(step_issue(name, 'its options must be indented under it, as in "use: value".'))
        return step
    options = {key: value for key, value in written.items() if key != "description"}
    for key in ("after", "catch"):
        if isinstance(names := options.get(key), str) and names not in steps:
            options[key] = [each.strip() for each in names.replace("，", ",").split(",")]
        elif isinstance(names, list):
            options[key] = [str(each).lower() if isinstance(each, bool) else each for each in names]
    for key in ("collect", "cache"):
        if isinstance(options.get(key), str):
            options[key] = _WORDS.get(options[key].lower(), options[key])
    return _child_step(name, options, load_child) if options.get("use") == kinds.FLOW else declare(name, options)


def _child_step(name: str, options: dict[str, Any], load_child: Callable[[str], Any]) -> Declared:
    given = options["with"] if isinstance(options.get("with"), dict) else {}
    known = ("file", "input")
    issues = [step_issue(name, f"in with, {unknown_key(key, known)}", "with", key) for key in given if key not in known]
    child = None
    try:
        if not isinstance(file := given.get("file"), str) or "{{" in file:
            raise InputError('flow needs "file" in with, written out and not a template.')
        child = load_child(file)
    except InputError as error:
        issues += (step_issue(name, fault, "with", "file") for fault in error.faults)
    step = declare(name, options | {"use": kinds.VALUE, "with": given.get("input")}, child)
    step.issues += issues
    return step
