"""Declaring a flow, and finding flows in files."""

import os
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack, overload

from surefoot.flows.definition import Declaration
from surefoot.flows.options import declare
from surefoot.model.database import Schema
from surefoot.model.errors import InputError, did_you_mean
from surefoot.service.blocking import run_to_end
from surefoot.service.declared import DeclaredFlow, RunOptions, require_known

if TYPE_CHECKING:
    from pydantic import BaseModel

F = TypeVar("F", bound=Callable[..., Any])
# A function takes parameters as a step does. Text is a template or an expression, as in YAML.
Computed = str | Callable[..., Any]

_YAML_SUFFIXES = (".yaml", ".yml")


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
        return _load_flow(os.fspath(file))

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


def locate(reference: str) -> tuple[Path, str]:
    """The file of `FILE` or `FILE:NAME`, and the name."""
    file, _, name = (
        reference.rpartition(":") if ":" in reference and not Path(reference).exists() else (reference, "", "")
    )
    if not (path := Path(file).expanduser()).is_file():
        raise InputError(f"There is no file {path}.")
    return path, name


def load_flows(reference: str) -> list[Flow]:
    """Every flow in the file, or the one that is named."""
    path, name = locate(reference)
    if path.suffix.lower() in _YAML_SUFFIXES:
        found = {"": _load_yaml(path, {})}
    elif path.suffix.lower() == ".py":
        found = {variable: value for variable, value in vars(_import(path)).items() if isinstance(value, Flow)}
    else:
        raise InputError(f"{path} is not a .py or .yaml file.")
    if not found:
        raise InputError(f'{path} holds no flow. Declare one at the top level: flow = Flow("name")')
    for flow in found.values():
        flow._file = path.name
    if not name:
        return list(dict.fromkeys(found.values()))
    named = found | {flow.name: flow for flow in found.values()}
    if name not in named:
        raise InputError(
            f'{path} has no flow "{name}".{did_you_mean(name, named)} It has: {_names(list(found.values()))}.'
        )
    return [named[name]]


def _load_flow(reference: str) -> Flow:
    """The one flow in the file that is not the child of another, or the one that is named."""
    found = load_flows(reference)
    children = [child for flow in found for child in flow._children() if child is not flow]
    flows = [flow for flow in found if flow not in children] or found
    if len(flows) > 1:
        raise InputError(
            f"{reference} holds several flows: {_names(flows)}. Name one, as in {reference}:{flows[0].name}"
        )
    return flows[0]


def _load_yaml(path: Path, loaded: dict[Path, Flow]) -> Flow:
    from surefoot.flows.yaml_flow import read_flow
    from surefoot.flows.yaml_text import MAX_YAML_CHARS
    from surefoot.model.text import decode_text

    if (resolved := path.resolve()) in loaded:
        return loaded[resolved]
    try:
        with path.open("rb") as file:
            data = file.read(4 * MAX_YAML_CHARS + 4)
        declaration, add_steps = read_flow(decode_text(data), str(path), path.stem)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}.") from None

    def load_child(reference: str) -> Flow:
        beside = path.parent / reference
        is_yaml = beside.suffix.lower() in _YAML_SUFFIXES and beside.is_file()
        child = _load_yaml(beside, loaded) if is_yaml else _load_flow(str(beside))
        if not is_yaml:
            child._definition()
        return child

    flow = loaded[resolved] = Flow(declaration.name)
    flow._declaration, flow._file = declaration, path.name
    # So that `use: jobs:archive` finds a module beside the file, or in the current folder.
    sys.path += [folder for folder in (str(resolved.parent), str(Path.cwd())) if folder not in sys.path]
    add_steps(load_child)
    flow._definition()
    return flow


def _names(flows: list[Flow]) -> str:
    return ", ".join(dict.fromkeys(flow.name for flow in flows))


def _import(path: Path) -> ModuleType:
    resolved = path.resolve()
    # The module gets the file's name if that is free, so that a neighbour that imports it does not get a second copy.
    name = resolved.stem.replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names:
        if getattr(sys.modules.get(name), "__file__", None) == str(resolved):
            return sys.modules[name]
        name += "_"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(resolved)
    sys.path.insert(0, str(resolved.parent))
    try:
        # It is compiled afresh, since cached bytecode misses an edit of the same length within the same second.
        exec(compile(resolved.read_bytes(), resolved, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(resolved)] or [getattr(error, "lineno", 1)]
        raise InputError(f"{path}:{lines[-1]}: cannot be loaded: {type(error).__name__}: {error}") from None
    return module
