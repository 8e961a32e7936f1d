"""Test cases and their batches, joined to this process's flows and worker."""

from collections.abc import Sequence
from functools import partial

from surefoot.cases.batches import Started, StoredBatches
from surefoot.cases.collection import StoredCases
from surefoot.cases.runner import Runner
from surefoot.model.ids import batch_flow_name
from surefoot.model.usage import NO_BUDGET, Budget
from surefoot.model.work import LIVE, OFFLINE
from surefoot.service.declared import DeclaredFlow, RunOptions
from surefoot.service.flow import Flow
from surefoot.service.service import Service
from surefoot.worker.context import Context


class Cases(StoredCases):
    def __init__(self, service: Service) -> None:
        super().__init__(service._runtime.core, service._runtime.settings, service._runtime.catalog.by_name.get)


class Batches(StoredBatches):
    """Starts batches of test cases. Keep one for each service, since it remembers the flows that run them."""

    def __init__(self, service: Service) -> None:
        super().__init__(service._runtime.core, service._runtime.apply)
        self._runtime = service._runtime
        self._flows: dict[str, DeclaredFlow] = {}
        self._batch_flows: dict[str, Flow] = {}

    def serve(self, flow: DeclaredFlow) -> Flow:
        """Let this process's worker go on with the flow's batches. Returns the flow that they are runs of."""
        name = flow.name
        self._flows[name] = flow

        def run_cases(ctx: Context) -> None:
            Runner(ctx._attempt, self._flows[name]._definition(), self._runtime.catalog.can_run).go_on()

        made = Flow(batch_flow_name(name))
        made.add("cases", run_cases)
        batch_flow = self._batch_flows.setdefault(name, made)
        self._runtime.ensure_registered(flow)
        self._runtime.ensure_registered(batch_flow)
        return batch_flow

    def start(
        self,
        flow: DeclaredFlow,
        names: Sequence[str] = (),
        budget: Budget = NO_BUDGET,
        key: str | None = None,
        **how: bool,
    ) -> Started:
        """With no names, run all the flow's cases. `how` may set `live`, `record` and `accept`."""
        how = {"live": False, "record": False, "accept": False} | how
        options = RunOptions(budget_tokens=budget.tokens, budget_usd=budget.usd)
        replay = LIVE if how["live"] else OFFLINE
        submission_for = partial(self._runtime.submission, self.serve(flow), options=options, replay=replay)
        return self._start(self._runtime.catalog.family_of(flow._definition()), submission_for, names, how, budget, key)
