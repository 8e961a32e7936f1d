"""Declaring a flow."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack, overload

from surefoot.flows.definition import Declaration
from surefoot.flows.options import declare
from surefoot.model.database import Schema
from surefoot.service.blocking import run_to_end
from surefoot.service.declared import DeclaredFlow, RunOptions, require_known
from surefoot.service.files import load_flow

if TYPE_CHECKING:
    from pydantic import BaseModel

F = TypeVar("F", bound=Callable[..., Any])
# A function takes parameters as a step does. Text is a template or an expression, as in YAML.
Computed = str | Callable[..., Any]


class StepOptions(TypedDict, total=False):
    after: Iterable[str] | str
    stage: str | None
    attempts: int
    timeout: float | None
    backoff: float
    queue: str
    priority: int
    args: Any
    when: Computed | None
    join: Literal["any", "all"]
    catch: Iterable[str] | str
    default: Any
    set: Mapping[str, Any]
    undo: Computed | Mapping[str, Any] | None
    for_each: Computed | Sequence[Any] | None
    concurrency: int | None
    collect: bool
    until: Computed | None
    max_rounds: int | None
    single_flight: Computed | None
    limit: int | Mapping[str, Any] | None
    rate: Mapping[str, Any] | None
    cache: bool | Mapping[str, Any]


class Flow(DeclaredFlow):
    """A graph of steps. A parameter that names a step is an edge; any other is an input of the run."""

    def __init__(
        self,
        name: str,
        *,
        input: "type[BaseModel] | Mapping[str, Any] | None" = None,
        description: str | None = None,
        schemas: Sequence[Schema] = (),
        variables: Mapping[str, Any] | None = None,
        schedule: str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | None = None,
    ) -> None:
        super().__init__(name)
        self._declaration = Declaration(name, input, variables, schedule, tuple(schemas), description=description)

    @staticmethod
    def load(file: str | os.PathLike[str]) -> "Flow":
        """The flow in a YAML or Python file. Raises InputError with every fault."""
        return load_flow(os.fspath(file), Flow)

    @overload
    def step(self, fn: F, /) -> F: ...

    @overload
    def step(self, /, *, name: str | None = None, **options: Unpack[StepOptions]) -> Callable[[F], F]: ...

    def step(self, fn: Any = None, /, *, name: str | None = None, **options: Unpack[StepOptions]) -> Any:
        """A decorator that adds a function as a step, under its own name. It stays an ordinary function."""
        if isinstance(fn, str):
            raise TypeError(f"Give a step's name by keyword: @flow.step(name={fn!r})")

        def add(function: F) -> F:
            self.add(function.__name__ if name is None else name, function, **options)
            return function

        return add if fn is None else add(fn)

    def add(self, name: str, fn: "Computed | Flow", **options: Unpack[StepOptions]) -> None:
        """Add a step: a function, a kind's name, or a flow to run as a child. `args` is YAML's `with`."""
        require_known(f'Step "{name}"', options, StepOptions)
        written = {"with" if key == "args" else key: value for key, value in options.items()}
        self._declaration.steps.append(declare(name, written | {"use": fn}, fn if isinstance(fn, Flow) else None))
        self._compiled = None

    def run(self, input: object = None, *, db: str | None = None, **options: Unpack[RunOptions]) -> dict[str, Any]:
        """Work on one run until it ends, and return its output. An interrupted call's run is picked up."""
        return run_to_end(self, input, db, options)
