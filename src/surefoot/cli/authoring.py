"""Commands for writing flows. None opens a database."""

import json
from importlib import resources
from typing import Annotated

import typer
from rich.console import Group

from surefoot.cli.arguments import FileArgument
from surefoot.flows.mermaid import mermaid
from surefoot.model.errors import InputError
from surefoot.service.files import load_flows, locate
from surefoot.service.flow import Flow
from surefoot.terminal import DbOption, JsonOption, render, session


def check(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Flows' files.")],
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """List every fault of these flows, without running them."""
    with session(db, as_json) as terminal:
        sound, faults = [], []
        for file in files:
            path, _ = locate(file)
            try:
                flows = [each for flow in load_flows(file, Flow) for each in flow._family()]
            except InputError as error:
                faults += [fault if fault.startswith(f"{path}:") else f"{path}: {fault}" for fault in error.faults]
                continue
            graphs = {flow._definition().graph.version: flow._definition().graph for flow in flows}
            sound += [{"name": each.name, "version": id, "steps": len(each.steps)} for id, each in graphs.items()]
        lines = [render.text(fault, "red") for fault in faults]
        lines += (render.text(f'Flow "{each["name"]}" is valid. Steps: {each["steps"]}.') for each in sound)
        terminal.emit({"ok": not faults, "flows": sound, "faults": faults}, Group(*lines))
    raise typer.Exit(bool(faults))


def graph(file: FileArgument, as_json: JsonOption = False, db: DbOption = None) -> None:
    """Print a flow as a Mermaid flowchart."""
    with session(db, as_json) as terminal:
        chart = mermaid(Flow.load(file)._definition().graph)
        terminal.emit({"mermaid": chart}, chart)


def schema(as_json: JsonOption = False, db: DbOption = None) -> None:
    """Print the JSON Schema of YAML flows, for an editor."""
    with session(db, as_json=True) as terminal:
        terminal.emit(json.loads(resources.files("surefoot.flows").joinpath("flow.schema.json").read_bytes()), "")
