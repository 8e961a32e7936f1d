"""A step that is child runs: one, one for each item, or one after another until a condition holds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from surefoot.flows.inputs import plain_input
from surefoot.flows.versions import Child, Version
from surefoot.model.errors import InputError, PermanentError
from surefoot.model.graph import StepSpec
from surefoot.model.limits import MAX_ITEMS
from surefoot.model.work import Round, Scope

Evaluator = Callable[[Scope, Mapping[str, Any]], Any]


class TooManyRounds(PermanentError):
    code = "too_many_rounds"


@dataclass(frozen=True)
class Loop:
    """Runs a step as child runs. With no `child` flow, each item's run calls the step's own function."""

    spec: StepSpec
    child: Child | None
    items: Evaluator | None
    until: Evaluator | None
    child_input: Evaluator | None

    def run(self, scope: Scope) -> Any:
        """Called once to start, and again whenever a round is over."""
        last = scope.last_round()
        if self.until is not None:
            return self._repeat(scope, self.until, last)
        if last is None:
            each = [{}] if self.spec.for_each is None else self._items(scope)
            return self._start(scope, 0, each) if each else []
        if self.spec.collect:
            return [{"output": output, "error": error} for output, error in last.results]
        outputs = [output for output, _ in last.results]
        return outputs[0] if self.spec.for_each is None else outputs

    def _items(self, scope: Scope) -> list[dict[str, Any]]:
        items = self.items(scope, {}) if self.items else None
        if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
            found = "none" if items is None else "text" if isinstance(items, str) else f"a {type(items).__name__}"
            raise PermanentError(f'for_each of step "{self.spec.name}" must give a list, and gave {found}.')
        # One past the limit is enough for the engine to refuse it, even from an endless generator.
        return [{"item": item, "index": index} for index, item in enumerate(islice(items, MAX_ITEMS + 1))]

    def _repeat(self, scope: Scope, until: Evaluator, last: Round | None) -> Any:
        if last is None:
            return self._start(scope, 0, [{"index": 0, "previous": None}])
        ((result, _),) = last.results
        if until(scope, {"index": last.number, "result": result}):
            return result
        if last.number + 1 >= (self.spec.max_rounds or 0):
            raise TooManyRounds(
                f'Step "{self.spec.name}" has had its {self.spec.max_rounds} rounds, and its until is still false. '
                "Raise max_rounds, or let until accept the last round by its index."
            )
        return self._start(scope, last.number + 1, [{"index": last.number + 1, "previous": result}])

    def _start(self, scope: Scope, number: int, each: list[dict[str, Any]]) -> Any:
        if len(each) > MAX_ITEMS:
            scope.start_round(number, scope.claim.graph, each)
        elif self.child is None:
            scope.start_round(number, scope.claim.graph.body(self.spec), each)
        else:
            child = self.child(scope)
            scope.start_round(number, child.graph, [self._input(scope, child, names) for names in each])

    def _input(self, scope: Scope, child: Version, names: dict[str, Any]) -> dict[str, Any]:
        if self.child_input is not None:
            given = self.child_input(scope, names)
        else:
            given = names["item"] if isinstance(names.get("item"), Mapping) else names
        try:
            return child.check_input(plain_input(child.graph.name, given))
        except InputError as error:
            where = f", item {names['index']}" if "item" in names else ""
            raise PermanentError(f'Step "{self.spec.name}"{where}: {error}') from None
