"""Where each parameter of a function gets its value."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from surefoot.flows.signatures import Parameter, Signature
from surefoot.model import tags, values
from surefoot.model.conversion import convert, convert_input, convert_item, fit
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
    edges: frozenset[str]  # the parameters that get the output of the step of their name
    inputs: frozenset[str]
    takes_loop_names: bool
    input_is_validated: bool  # by the flow's own model, whose validators must not run again
    passed_on: frozenset[str]  # arguments that only name a value which is past its validators, as an edge does

    def arguments(self, scope: Scope, given: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
        """Each parameter gets what was given for it, or a name of the loop, or a step's output, or the run's input."""
        found = {name: tags.untagged(value) for name, value in given.items()}
        for name in given if self.signature.others_are_text else ():
            found[name] = convert_item(given[name], str, f'Argument "{name}"')
        for parameter in self.signature.parameters:
            name, hint = parameter.name, parameter.hint
            if name in given:
                what = f'Argument "{name}" of step "{scope.claim.spec.name}"'
                found[name] = fit(given[name], hint, what, is_raw=name not in self.passed_on)
            elif name in more and self.takes_loop_names:
                found[name] = (convert_item if name == "item" else convert)(more[name], hint, f'"{name}"')
            elif name in self.edges:
                found[name] = convert(scope.output_of(name), hint, f'The output of step "{name}"')
            elif name in self.inputs and (value := scope.input_named(name)):
                found[name] = (convert if self.input_is_validated else convert_input)(value[0], hint, f'Input "{name}"')
        return found

    def __call__(self, scope: Scope, more: Mapping[str, Any], given: Mapping[str, Any] | None = None) -> Any:
        signature, arguments = self.signature, self.arguments(scope, given or {}, more)
        if signature.context is not None:
            arguments[signature.context] = scope.context
        leading = [
            arguments.pop(each.name, each.default)
            for each in signature.parameters
            if each.positional and (each.name in arguments or not each.required)
        ]
        return signature.fn(*leading, **arguments)
