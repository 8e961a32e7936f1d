"""Commands for writing flows. None opens a database."""

import json
from importlib import resources
from typing import Annotated

import typer
from rich.console import Group

from surefoot.cli.arguments import FileArgument
from surefoot.flows.mermaid import mermaid
from surefoot.model.errors import InputError
from surefoot.service.declared import definitions_of
from surefoot.service.flow import Flow, load_flows, locate
from surefoot.terminal import render
from surefoot.terminal.session import Terminal


def check(
    terminal: Terminal, files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Flows' files.")]
) -> None:
    """List every fault of these flows, without running them. The exit status is 1 if there is one."""
    sound, faults = [], []
    for file in files:
        path, _ = locate(file)
        try:
            definitions = [each for flow in load_flows(file) for each in definitions_of(flow)]
        except InputError as error:
            faults += [fault if fault.startswith(f"{path}:") else f"{path}: {fault}" for fault in error.faults]
            continue
        graphs = {each.graph.version: each.graph for each in definitions}
        sound += [{"name": each.name, "version": id, "steps": len(each.steps)} for id, each in graphs.items()]
    lines = [render.text(fault, "red") for fault in faults]
    lines += (render.text(f'Flow "{each["name"]}" is valid. Steps: {each["steps"]}.') for each in sound)
    terminal.emit({"ok": not faults, "flows": sound, "faults": faults}, Group(*lines))
    raise typer.Exit(bool(faults))


def graph(terminal: Terminal, file: FileArgument) -> None:
    """Print a flow as a Mermaid flowchart."""
    chart = mermaid(definitions_of(Flow.load(file))[0].graph)
    terminal.emit({"mermaid": chart}, chart)


def schema(terminal: Terminal) -> None:
    """Print the JSON Schema of YAML flows, for an editor."""
    terminal.emit(json.loads(resources.files("surefoot.flows").joinpath("flow.schema.json").read_bytes()), "")
