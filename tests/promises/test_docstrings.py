"""Everything in the public surface says what it does."""

import importlib
import inspect
import re

import pytest
import typer

from surefoot import Engine, Flow
from surefoot.cli.app import build_app
from surefoot.server import create_app
from surefoot.service.declared import RunOptions
from surefoot.service.flow import StepOptions
from tests.promises import surface


def public_callables(module):
    for name in module.__all__:
        found = getattr(module, name)
        if inspect.isclass(found) or inspect.isfunction(found):
            yield name, found
        for member, value in vars(found).items() if inspect.isclass(found) else ():
            function = getattr(value, "__func__", None) or getattr(value, "fget", None) or getattr(value, "func", value)
            if inspect.isfunction(function) and not member.startswith(("_", "model_")):
                yield f"{name}.{member}", function


def commands(command, path="surefoot"):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


@pytest.mark.parametrize("module", surface.MODULES)
def test_every_class_function_method_and_property_has_a_docstring(module):
    found = dict(public_callables(importlib.import_module(module)))
    # A dataclass without a docstring is given its signature for one.
    assert [name for name, each in found.items() if (each.__doc__ or f"{name}(").startswith(f"{name}(")] == []


@pytest.mark.parametrize(("options", "method"), [(RunOptions, Flow.run), (StepOptions, Flow.add)])
def test_every_option_of_a_run_or_a_step_is_described(options, method):
    described = {name for names in re.findall(r"^ +([\w, ]+): ", method.__doc__, re.M) for name in names.split(", ")}
    assert options.__annotations__.keys() - described == set()


def test_every_command_and_each_of_its_arguments_has_help():
    found = dict(commands(typer.main.get_command(build_app())))
    assert [path for path, command in found.items() if not command.help] == []
    assert [f"{path} {each.name}" for path, command in found.items() for each in command.params if not each.help] == []


def test_every_route_has_a_description():
    paths = create_app(Engine()).openapi()["paths"]
    assert [
        f"{verb} {path}" for path in paths for verb, route in paths[path].items() if "description" not in route
    ] == []
