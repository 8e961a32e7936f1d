"""Where each parameter of a function gets its value."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from surefoot.flows.signatures import Parameter, Signature
from surefoot.model import tags, values
from surefoot.model.conversion import fit
from surefoot.model.errors import PermanentError, did_you_mean
from surefoot.model.graph import COMPUTED
from surefoot.model.work import Scope


@dataclass(frozen=True, slots=True)
class Callee:
    signature: Signature
    use: str | None = None  # None for a function that was given in Python
    is_kind: bool = False

    @property
    def verbatim(self) -> Collection[str]:
        """The names of the arguments that hold code, and so are never rendered as templates."""
        return tuple(getattr(self.signature.fn, "verbatim", ()))

    def free(self, written: Any, more: Collection[str]) -> list[Parameter]:
        """The parameters that must come from the run. An optional one of a library's function keeps its default."""
        if self.is_kind:
            return []
        given = written if isinstance(written, dict) else {}
        unfilled = [each for each in self.signature.wanted if each.name not in given and each.name not in more]
        return [each for each in unfilled if self.use is None or each.required]

    def argument_faults(self, written: Any) -> Iterator[tuple[str, str]]:
        if written == COMPUTED:
            return
        if not isinstance(written, dict | None):
            yield "", "with must map arguments' names to their values."
            return
        given, wanted = written or {}, {each.name: each for each in self.signature.wanted}
        what = self.use or "its function"
        for name, value in given.items():
            if name not in wanted and not self.signature.takes_any:
                advice = did_you_mean(name, wanted) or f" It takes: {', '.join(wanted) or 'nothing'}."
                yield name, f'{what} has no argument "{name}".{advice}'
            elif name in wanted and "{{" not in (text := values.encode(value)) and "{%" not in text:
                try:
                    fit(value, wanted[name].hint, f'argument "{name}"')
                except PermanentError as error:
                    yield name, str(error)
        for name in (name for name, each in wanted.items() if self.is_kind and each.required and name not in given):
            yield "", f'{what} needs the argument "{name}" in with.'
        yield from getattr(self.signature.fn, "check", lambda _: ())(tags.untagged(given))


@dataclass(frozen=True, slots=True)
class Bound:
    signature: Signature
    edges: Mapping[str, str]  # by parameter, the step whose output it gets
    inputs: frozenset[str]
    takes_loop_names: bool
    input_is_validated: bool  # by the flow's own model, whose validators must not run again
    passed_on: frozenset[str]  # arguments that only name a value which is past its validators, as an edge does

    def arguments(self, scope: Scope, given: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
        more = more if self.takes_loop_names else {}
        return self.signature.arguments(
            scope, given, self.edges, more, self.inputs, self.input_is_validated, self.passed_on
        )

    def __call__(self, scope: Scope, more: Mapping[str, Any], given: Mapping[str, Any] | None = None) -> Any:
        return self.signature.call(scope, self.arguments(scope, given or {}, more))
