"""A flow as the service holds it. `Flow`, which can also load and run itself, is built on this."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from surefoot.flows.definition import Declaration, Definition
from surefoot.flows.mentions import flows_mentioned
from surefoot.worker.context import Context


class RunOptions(TypedDict, total=False):
    """The options that every way of starting a run takes by keyword. `Flow.run` describes them."""

    key: str | None
    priority: int
    budget_tokens: int | None
    budget_usd: float | None
    breakpoints: Iterable[str]
    single_step: bool


class DeclaredFlow:
    """A flow's declaration, which is checked and compiled when it is first needed."""

    def __init__(self, name: str) -> None:
        self.name, self._declaration = name, Declaration(name)
        self._file: str | None = None  # the name of the file that it was loaded from
        self._compiled: Definition | None = None
        self._compiling = threading.Lock()

    def __repr__(self) -> str:
        return f"Flow({self.name!r})"

    def _definition(self) -> Definition:
        with self._compiling:
            if self._compiled is None:
                self._compiled = Definition(self._declaration, Context)
            return self._compiled

    def _family(self) -> list["DeclaredFlow"]:
        """This flow, and every flow that it may start."""
        family = [self]
        for flow in family:
            flow._definition()
            family += [child for child in dict.fromkeys(flow._children()) if child not in family]
        return family

    def _children(self) -> list["DeclaredFlow"]:
        """The flows that are its steps, and those that its code may give to `ctx.run`."""
        steps = self._declaration.steps
        functions = {id(fn): fn for step in steps for fn in step.functions.values() if callable(fn)}
        return [*(step.child for step in steps if step.child), *flows_mentioned(functions.values(), DeclaredFlow)]


def require_known(owner: str, options: Mapping[str, Any], known: type) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f'{owner} has no option "{min(unknown)}". The options are: {", ".join(known.__annotations__)}.')


def definitions_of(flow: DeclaredFlow) -> list[Definition]:
    """The flow's own definition, and then those of the flows that it may start. Raises InputError with every fault."""
    return [each._definition() for each in flow._family()]
