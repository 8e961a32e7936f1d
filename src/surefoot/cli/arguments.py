"""The arguments that several commands share, and how a command is declared."""

import functools
import inspect
import json
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any

import typer

from surefoot.model.errors import InputError
from surefoot.terminal.session import DbOption, JsonOption, open_terminal

RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or the start of it.")]
FileArgument = Annotated[str, typer.Argument(metavar="FILE", help="A flow's file, with :NAME if it holds several.")]
TokensOption = Annotated[
    int | None, typer.Option("--budget-tokens", min=0, metavar="N", help="Pause the run before it would pass this.")
]
DollarsOption = Annotated[
    float | None, typer.Option("--budget-usd", min=0, metavar="X", help="Pause the run before it would pass this.")
]
_SHARED = [("as_json", False, JsonOption), ("db", None, DbOption)]


def parse_json(text: str, option: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(
            f"""{option} is not valid JSON: {reason}. Write it like: {option} '{{"name": "value"}}'"""
        ) from None


def with_terminal(command: Callable[..., None], *, always_json: bool = False) -> Callable[..., None]:
    """The command as Typer takes it: its first parameter, the `Terminal`, gives way to --json and --db."""

    @functools.wraps(command)
    def run(*, as_json: bool, db: str | None, **given: object) -> None:
        with open_terminal(as_json or always_json, db=db) as terminal:
            command(terminal, **given)

    own = list(inspect.signature(command).parameters.values())[1:]
    shared = [Parameter(name, Parameter.KEYWORD_ONLY, default=value, annotation=hint) for name, value, hint in _SHARED]
    vars(run)["__signature__"] = inspect.Signature(own + shared)
    return run


def group(help: str, *commands: Callable[..., None]) -> typer.Typer:
    """A function such as `list_` gives the command `list`."""
    app = typer.Typer(help=help, no_args_is_help=True)
    for command in commands:
        app.command(command.__name__.rstrip("_"))(with_terminal(command))
    return app
