"""All that programs may rely on, one name, argument, flag, route or field to a line.

After adding to it on purpose: python -m tests.promises.surface
"""

import importlib
import inspect
import typing
from importlib import metadata
from pathlib import Path

import typer

from surefoot import Context, Engine
from surefoot.cli.app import build_app
from surefoot.flows import kinds
from surefoot.flows.options import OPTIONS
from surefoot.flows.signatures import read_signature
from surefoot.flows.yaml_flow import KEYS
from surefoot.model.settings import Settings
from surefoot.server import create_app
from surefoot.service.declared import RunOptions
from surefoot.service.flow import StepOptions

PINNED = Path(__file__).with_name("surface.txt")
_PACKAGES = ("ai", "http", "knowledge", "server", "sql", "terminal", "testing", "web")
MODULES = ["surefoot", "surefoot.history", "surefoot.withholding", *(f"surefoot.{name}" for name in _PACKAGES)]
# The engine makes these, so their constructors are its own.
_HANDED_OUT = {"Context", "Run", "Session", "Caller", "Address"}


def _signature(name, fn):
    """A line for each parameter, so that adding an optional one takes no line away."""
    yield name
    parameters = [each for each in inspect.signature(fn).parameters.values() if each.name not in ("self", "cls")]
    for position, each in enumerate(parameters):
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            place = "keyword" if each.kind is each.KEYWORD_ONLY else position
            yield f"{name}({place}: {each.name}{'' if each.default is each.empty else '?'})"
        elif typing.get_origin(each.annotation) is typing.Unpack:
            yield from (f"{name}(keyword: {key}?)" for key in typing.get_args(each.annotation)[0].__annotations__)


def _names():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            found, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from _signature(path, found) if inspect.isfunction(found) else [path]
            for member, value in vars(found).items() if inspect.isclass(found) else ():
                if member == "__init__" and name not in _HANDED_OUT:
                    yield from _signature(path, value)
                elif not member.startswith(("_", "model_")):
                    value = getattr(value, "__func__", value)
                    yield from (
                        _signature(f"{path}.{member}", value) if inspect.isfunction(value) else [f"{path}.{member}"]
                    )


def _commands(command, path):
    yield path
    for position, each in enumerate(command.params):
        yield from (f"{path} {flag}" for flag in each.opts + each.secondary_opts if flag.startswith("-"))
        yield from [f"{path} <{position}: {each.name}>"] if each.param_type_name == "argument" else []
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{path} {name}")


def _routes():
    document = create_app(Engine()).openapi()
    for path, operations in document["paths"].items():
        for verb, operation in operations.items():
            yield (route := f"{verb.upper()} {path}")
            yield from (f"{route} ?{each['name']}" for each in operation.get("parameters", ()) if each["in"] != "path")
    for name, schema in document["components"]["schemas"].items():
        yield from (f"json {name}.{field}" for field in schema.get("properties", schema.get("enum", ())))


def current():
    own_kinds = [
        entry.name for entry in metadata.distribution("surefoot").entry_points if entry.group == "surefoot.steps"
    ]
    return {
        *_names(),
        *_commands(typer.main.get_command(build_app()), "$ surefoot"),
        *_routes(),
        *(f"setting {name}" for name in Settings.model_fields),
        *(f"run option {name}" for name in RunOptions.__annotations__),
        *(f"step option {name}" for name in StepOptions.__annotations__),
        *(f"yaml {name}" for name in (*KEYS, *(f"steps.{option}" for option in OPTIONS))),
        *(
            f"kind {kind}.{each.name}"
            for kind in own_kinds
            for each in read_signature(kinds.resolve(kind), Context).wanted
        ),
    }


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted({*current(), *PINNED.read_text().splitlines()})))
