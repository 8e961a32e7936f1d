"""An `approval` step whose answer no later step reads. There a no must stop the run, or it would pass for a yes."""

import dataclasses
from typing import Any

from surefoot.flows.definition import Definition
from surefoot.model.errors import PermanentError
from surefoot.model.work import Scope, StepCode


def as_gate(definition: Definition, name: str, code: StepCode) -> StepCode:
    async def call(scope: Scope) -> Any:
        decision = await code.call(scope)
        if not decision["approved"] and not _is_heeded(definition, name):
            how = decision["reason"] if decision["expired"] else f"It was rejected. {decision['reason'] or ''}".strip()
            raise PermanentError(
                f'Step "{name}" has no approval: {how} The steps after it do not read the answer, so they do not run. '
                f"To go on after a no, give them `when: steps.{name}.approved`."
            )
        return decision

    return dataclasses.replace(code, call=call)


def _is_heeded(definition: Definition, name: str) -> bool:
    """Whether anything that follows the step goes by its output. If nothing follows, that is the run's output."""
    from surefoot.flows.names import is_read_by

    graph = definition.graph
    if (at := graph.positions.get(name)) is None:
        return False
    following = [graph.steps[each] for each in graph.descendants({at}) - {at}]
    is_taken = definition.receivers.get(name) or graph.steps[at].sets or graph.steps[at].until
    return bool(is_taken) or not following or any(is_read_by(each, name) for each in following)
