"""The stored cases of flows. Every method blocks."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot.cases import shape
from surefoot.cases.capture import capture
from surefoot.cases.credentials import in_input, masked
from surefoot.cases.files import read_cases
from surefoot.cases.replies import CaseSummary
from surefoot.cases.shape import Json
from surefoot.engine.core import Core
from surefoot.engine.views import run_views
from surefoot.flows.definition import Definition
from surefoot.model import values
from surefoot.model.errors import Conflict, InputError, NotFound, UnstorableValue, did_you_mean
from surefoot.model.states import FINAL_RUN_STATES
from surefoot.model.validation import name_fault
from surefoot.store.base import Tx
from surefoot.store.queries import cases, graphs, withholding
from surefoot.worker.secrets import Secrets, always_hidden, for_a_case

if TYPE_CHECKING:
    from surefoot.model.settings import Settings

_VERSIONS_READ = 5


def stored_form(settings: "Settings", case: Json) -> str:
    """The case as JSON with secrets masked, since one that was written by hand or imported may hold some."""
    secrets, what = Secrets(always_hidden(settings)), f'Case "{case["name"]}"'
    input, _ = for_a_case(secrets.mask(values.encode(case["input"], what)))
    return secrets.encode(case | {"input": input}, what)


def chosen(tx: Tx, flow: str, wanted: Sequence[str]) -> list[str]:
    """The `wanted` names once each, or all of the flow's if it is empty. Raise `NotFound` for an unknown name."""
    known = [] if name_fault("", flow) else cases.names(tx, flow)
    if unknown := sorted(set(wanted) - set(known)):
        raise NotFound(f"Flow {flow!r} has no case {unknown[0]!r}.{did_you_mean(unknown[0], known)}")
    return list(dict.fromkeys(wanted)) or known


def is_withheld(tx: Tx, case: Json) -> bool:
    return withholding.steps_still_shown(tx, withholding.holder_of_case(case)) is not None


def withheld(name: str) -> str:
    return f'Case "{name}" holds data that has been hidden since. Remove it, or record it anew.'


class StoredCases:
    """`flow` is a flow's name. Cases are JSON, as docs/cases.md describes them."""

    def __init__(self, core: Core, settings: "Settings", definition_of: Callable[[str], Definition | None]) -> None:
        self._core, self._settings, self._definition_of = core, settings, definition_of

    def put(
        self, flow: str, given: Iterable[object], *, replace: bool = False, may_repeat: bool = False
    ) -> list[CaseSummary]:
        """All or none. Returns their summaries.

        Without `replace`, a name that is taken raises `Conflict`, unless `may_repeat` is set and the case is identical.
        """
        checked = [shape.checked(flow, each) for each in given]
        if twice := [name for name, count in Counter(case["name"] for case in checked).items() if count > 1]:
            raise InputError(f'Two of the cases are named "{twice[0]}". Rename one.')
        bodies = {case["name"]: stored_form(self._settings, case) for case in checked}

        def write(tx: Tx) -> None:
            for name in sorted(bodies):
                is_stored = cases.put(tx, flow, name, bodies[name], replace=replace)
                if not (is_stored or (may_repeat and cases.get(tx, flow, name) == bodies[name])):
                    taken = f'Flow "{flow}" already has a case "{name}". Choose another name, or replace that case.'
                    raise Conflict(taken).with_command("To replace it, add --replace.")

        self._core.store.write(write)
        return list(map(shape.summary, checked))

    def import_files(self, flow: str, paths: Sequence[Path]) -> list[CaseSummary]:
        """Each replaces the stored case of its name."""
        return self.put(flow, read_cases(flow, paths), replace=True)

    def from_run(self, flow: str, name: str, run_id: str) -> Json:
        """A case to `put`, with the run's input and recordings. It expects the path and output, if the run finished."""

        def read(tx: Tx) -> Json:
            run = run_views.find(tx, run_id)
            if graphs.load(tx, run.version).body_of:
                raise InputError(f"Run {run.id} is one item of a loop. Use the run that it is in: {run.parent_id}")
            if run.flow != flow:
                raise InputError(f'Run {run.id} is of flow "{run.flow}", not "{flow}".')
            if run.state not in FINAL_RUN_STATES:
                raise Conflict(f'Run {run.id} is in state "{run.state}". Make the case once it has ended.')
            try:
                return capture(tx, run)
            except UnstorableValue as error:
                raise InputError(f"Run {run.id} cannot be made into a case. Use a smaller run. {error}") from None

        return shape.checked(flow, self._core.store.read(read) | {"name": name})

    def summaries(self, flow: str) -> list[CaseSummary]:
        def read(tx: Tx) -> list[CaseSummary]:
            return [shape.summary(values.decode(cases.get(tx, flow, name))) for name in chosen(tx, flow, ())]

        return self._core.store.read(read)

    def get(self, flow: str, names: Sequence[str] = ()) -> list[Json]:
        """The named cases, or all, for showing or export. The credentials of their HTTP calls are masked."""

        def read(tx: Tx) -> list[Json]:
            found = [values.decode(cases.get(tx, flow, name)) for name in chosen(tx, flow, names)]
            if name := next((case["name"] for case in found if is_withheld(tx, case)), None):
                raise Conflict(withheld(name))
            known = [graphs.load(tx, version) for version in graphs.newest_versions(tx, flow, _VERSIONS_READ)]
            known += [definition.graph] if (definition := self._definition_of(flow)) else []
            return [masked(case, in_input(case, known)) for case in found]

        return self._core.store.read(read)

    def remove(self, flow: str, name: str, *more: str) -> None:
        def write(tx: Tx) -> None:
            for each in chosen(tx, flow, [name, *more]):
                cases.remove(tx, flow, each)

        self._core.store.write(write)
