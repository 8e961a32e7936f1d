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
    """The options that `Flow.step` and `Flow.add` take by keyword. `Flow.add` describes them."""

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
    """A graph of steps. A parameter that names a step is an edge; any other is an input of the run.

    `name` identifies its runs. `input` is a Pydantic model, or JSON Schema properties, that a run's input must fit.
    `description` is for MCP. `schemas` are your own tables, made before any step runs. `variables` maps the run's
    variables to their first values. `schedule` is a cron line, a mapping of `cron`, `timezone` and `input`, or a list.
    The flow is checked when it is first used, which raises InputError with every fault.
    """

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
        """The flow in a YAML or Python `file`, or in `FILE:NAME` if it has several. Raises InputError if invalid."""
        return load_flow(os.fspath(file), Flow)

    @overload
    def step(self, fn: F, /) -> F: ...

    @overload
    def step(self, /, *, name: str | None = None, **options: Unpack[StepOptions]) -> Callable[[F], F]: ...

    def step(self, fn: Any = None, /, *, name: str | None = None, **options: Unpack[StepOptions]) -> Any:
        """A decorator that calls `add` for a function, under its own name or `name`. It stays an ordinary function."""
        if isinstance(fn, str):
            raise TypeError(f"Give a step's name by keyword: @flow.step(name={fn!r})")

        def add(function: F) -> F:
            self.add(function.__name__ if name is None else name, function, **options)
            return function

        return add if fn is None else add(fn)

    def add(self, name: str, fn: "Computed | Flow", **options: Unpack[StepOptions]) -> None:
        """Add the step `name`. `fn` is a function, a kind's name, or a flow to run as a child.

        after: steps that must come first, besides those that its parameters name.
        args: its arguments, which YAML calls `with`. Text in them is a template.
        attempts, backoff, timeout: the most attempts (3), and seconds after the first error (1) and for one attempt.
        stage: where the step is, for people.
        queue, priority: only workers that serve the queue take it, and a higher priority is claimed first.
        when, join: it is skipped unless `when` is true. With `join="all"`, also if any predecessor was skipped.
        catch, default: it runs only if a step in `catch` failed. If it fails itself, `default` is its output.
        for_each, concurrency, collect: run it for each item, so many at once (500), and go on past failures.
        until, max_rounds: repeat it until this is true of its `result`, and fail after so many rounds.
        set, undo: the variables to set when it succeeds, and what reverses it if the run fails or is terminated.
        single_flight, limit, rate: for one key, allow one step at a time, `max` at once, or `max` starts in `per` s.
        cache: share its output across runs. Give True, or a mapping of `ttl` and `version`.

        An unknown option raises TypeError.
        """
        require_known(f'Step "{name}"', options, StepOptions)
        written = {"with" if key == "args" else key: value for key, value in options.items()}
        self._declaration.steps.append(declare(name, written | {"use": fn}, fn if isinstance(fn, Flow) else None))
        self._compiled = None

    def run(self, input: object = None, *, db: str | None = None, **options: Unpack[RunOptions]) -> dict[str, Any]:
        """Work on one run until it ends, and return its output. An interrupted call's run is picked up.

        input: a mapping, or an instance of the flow's input model.
        db: a SQLite or PostgreSQL URL. By default, SUREFOOT_DB.
        key: the same key gives the same run again. With other input, it raises Conflict.
        priority: added to each step's own. Higher is claimed first.
        budget_tokens, budget_usd: the run pauses before its model calls would pass either.
        breakpoints, single_step: the run stops before these steps, or before every step.

        Raises InputError for a bad flow or input, and RunFailed if the run does not finish.
        """
        return run_to_end(self, input, db, options)
