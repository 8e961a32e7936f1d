"""The flows that a server offers: those that it was started with, and those that have been saved over HTTP."""

import logging
import re
import threading
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from surefoot.engine.saved_flows import callers, saving, superseding
from surefoot.engine.saved_flows.saving import Base
from surefoot.engine.transaction import Transaction
from surefoot.flows import calls, flow_credentials, kinds
from surefoot.flows.definition import Definition
from surefoot.flows.yaml_flow import read_flow
from surefoot.model import values
from surefoot.model.errors import Conflict, InputError, NotFound, did_you_mean
from surefoot.model.graph import Graph
from surefoot.model.ids import batch_flow_name
from surefoot.service.declared import DeclaredFlow
from surefoot.service.runtime import Runtime
from surefoot.store.base import Tx
from surefoot.store.migrations.runner import NameTaken
from surefoot.store.queries import sources
from surefoot.store.queries.sources import Saved
from surefoot.worker.secrets import require_none_in_flow

log = logging.getLogger("surefoot")

LABEL = "source"
PLACED = re.compile(rf"{LABEL}:(\d+): (.*)", re.DOTALL)
# The parser is slow enough that a request must not bring as much as a file may.
MAX_SOURCE_CHARS = 250_000
_FAULTS_TOLD = 5
_ONLY_A_SECRET = re.compile(r"\{\{\s*secrets\.\w+\s*\}\}")


class Unusable(NamedTuple):
    """A saved flow that cannot run on this server."""

    version: str
    reason: str


class Shelf(NamedTuple):
    """The library at one moment."""

    flows: dict[str, DeclaredFlow]
    unusable: dict[str, Unusable]
    saves: dict[str, Saved]  # the latest of each flow, whether or not it is in effect
    texts: dict[str, str]  # the text of each save that is in effect

    def problem(self, name: str) -> str | None:
        """Why the flow cannot be started: it is an unusable saved flow, or it calls one."""
        names = [name]
        for each in names:
            if each in self.unusable:
                reason = self.unusable[each].reason
                return reason if each == name else f'It calls the saved flow "{each}", which cannot run here: {reason}'
            if self.unusable and each in self.flows:
                names += [child for child in self.flows[each]._definition().graph.children if child not in names]
        return None


class Library:
    def __init__(
        self, runtime: Runtime, started: Iterable[DeclaredFlow], applications: Iterable[DeclaredFlow] = ()
    ) -> None:
        self._runtime = runtime
        self._reserved = {each.name for flow in applications for each in flow._family()}
        self._started = {each.name: each for flow in started for each in flow._family()}
        self._reserved -= self._started.keys()
        self._uses = [pair for flow in self._started.values() for pair in _uses_of(flow)]
        self.files = {name: flow._definition().file for name, flow in self._started.items()}
        self._declared = {name: runtime.schedules.id_of(flow._definition()) for name, flow in self._started.items()}
        self._shelf = Shelf(self._started, {}, {}, {})
        self._guard = threading.RLock()
        runtime.catalog.offers_saves = True
        if self.files:
            _tell_ended(runtime.apply(lambda txn: superseding.start_on(txn, self.files, self._declared)))

    def end_superseded(self) -> None:
        """End each save over a file that this process has in a changed form, once no live process has the old one."""
        runtime, shelf = self._runtime, self.refresh()
        passed_over = [name for name in self.files.keys() - shelf.texts.keys() if name in shelf.saves]
        files = {name: self.files[name] for name in passed_over if shelf.saves[name].stands_in}
        # After an outage, other processes look dead until they have had time to send a heartbeat.
        if not files or (runtime.worker is not None and not runtime.worker.is_steady()):
            return
        if runtime.core.store.read(lambda tx: superseding.left_behind(tx, files, runtime.is_dead)):
            _tell_ended(
                runtime.apply(lambda txn: superseding.end_left_behind(txn, files, self._declared, runtime.is_dead))
            )

    def flows(self) -> dict[str, DeclaredFlow]:
        return self.refresh().flows

    def get(self, name: str) -> DeclaredFlow:
        shelf = self.refresh()
        if problem := shelf.problem(name):
            raise Conflict(f'Flow "{name}" cannot run on this server. {problem}')
        if name in shelf.flows:
            return shelf.flows[name]
        if name in shelf.saves and (to := shelf.saves[name].renamed_to):
            raise NotFound(f'Flow "{name}" has been renamed to "{to}".')
        raise NotFound(f"This server has no flow {name!r}.{did_you_mean(name, shelf.flows)}")

    def refresh(self) -> Shelf:
        """Take up what any server has saved. A file that has changed since then wins."""
        store = self._runtime.core.store
        # Read before locking: while the database is away, a thread that waits for it for ever may hold the lock.
        if store.read(sources.latest) == (shelf := self._shelf).saves:
            return shelf

        def read(tx: Tx) -> tuple[dict[str, Saved], dict[str, str]]:
            saves = sources.latest(tx)
            wanted = [each for name, each in sorted(saves.items()) if each.outranks(self.files.get(name))]
            return saves, {each.flow: values.decode(sources.source_of(tx, each.revision)) for each in wanted}

        with self._guard:
            saves, texts = store.read(read)
            if saves != self._shelf.saves:
                # A file whose save has ended, or has given way to a save over another file, is the flow again.
                for name in (self._shelf.texts.keys() - texts.keys()) & saves.keys() & self._started.keys():
                    self._runtime.register(self._started[name])
                self._shelf = self._take_up(Shelf({}, {}, saves, texts))
            return self._shelf

    def _take_up(self, shelf: Shelf) -> Shelf:
        for name, text in shelf.texts.items():
            # These join the shelf only if the flow loads, since one that fails may leave behind others that call it.
            loading: dict[str, DeclaredFlow] = {}
            try:
                flow = shelf.flows.get(name) or self._read(text, shelf.saves[name].revision, loading, shelf)
                for each in loading.values():
                    replaces = self._declared.get(each.name, shelf.saves[each.name].replaces)
                    self._runtime.schedules.note_saved(each._definition(), replaces)
                self._runtime.register(flow)
                shelf.flows.update(loading)
            except (InputError, NameTaken) as error:
                log.warning('flow.unusable: the saved flow "%s" cannot run here. %s', name, error)
                shelf.unusable[name] = Unusable(shelf.saves[name].version, _reason(error))
        shelf.flows.update({name: flow for name, flow in self._started.items() if name not in shelf.texts})
        return shelf

    def check(self, source: str) -> DeclaredFlow:
        """Raises InputError with every fault. Those that have a line start with `source:LINE:`."""
        if len(source) > MAX_SOURCE_CHARS:
            raise InputError(f"{LABEL}:1: it has more than {MAX_SOURCE_CHARS:,} characters. Keep it in a file.")
        # Unusable flows are read again, since this text may be what mends them.
        flow = self._read(source, None, {}, self.refresh()._replace(unusable={}))
        require_none_in_flow(graph := flow._definition().graph, self._runtime.settings)
        if masked := flow_credentials.first_mask(graph, source):
            raise InputError(
                f"{LABEL}:{masked.line}: {masked.text} stands for a value that was hidden from whoever copied this "
                "text. Write the value itself, or {{ secrets.NAME }}."
            )
        return flow

    def save(self, source: str, base: Base | None = None) -> tuple[Graph, str]:
        """Returns its graph and its new revision. Raises Conflict if the flow is no longer as `base` says."""
        definition = self.check(source)._definition()
        graph, shelf = definition.graph, self.refresh()

        def command(txn: Transaction) -> str:
            revision = saving.save(txn, graph, source, base, self.files)
            self._require_callers_fit(txn, definition, shelf)
            self._runtime.schedules.save(txn.sql, definition, self._declared.get(graph.name))
            return revision

        revision = self._runtime.apply(command)
        self.refresh()
        return graph, revision

    def _require_callers_fit(self, txn: Transaction, new: Definition, shelf: Shelf) -> None:
        """Refuse a save that breaks a caller. One that is broken already is ignored, or it would stop every edit."""
        name, saves = new.graph.name, sources.latest(txn.sql)
        old = shelf.flows[name]._definition() if name in shelf.flows else None
        graphs = callers.saved_graphs(txn.sql) | {
            each: file.graph for each, file in self.files.items() if not (each in saves and saves[each].outranks(file))
        }
        broken = [
            f'Step "{spec.name}" of "{caller}": {" ".join(faults[:_FAULTS_TOLD])}'
            for caller, graph in sorted(graphs.items())
            for spec in graph.steps
            if spec.child == name and (faults := calls.input_faults(spec, new))
            if old is None or not set(faults) <= set(calls.input_faults(spec, old))
        ]
        if broken:
            raise Conflict(
                f'Flow "{name}" was not saved, since it would refuse the input that its callers give it. '
                f"{' '.join(broken)} First change the callers, or give a new input a default."
            )

    def _read(self, source: str, revision: str | None, loading: dict[str, DeclaredFlow], shelf: Shelf) -> DeclaredFlow:
        declaration, add_steps = read_flow(source, LABEL, "")
        if declaration.name in self._started and self._started[declaration.name]._declaration.source is None:
            raise InputError(f'{LABEL}:1: "{declaration.name}" is a Python flow, so it cannot be replaced from here.')
        if declaration.name in self._reserved:
            raise InputError(f'{LABEL}:1: the name "{declaration.name}" belongs to one of the applications.')
        if declaration.name.endswith(batch_flow_name("")):
            raise InputError(f'{LABEL}:1: a name like "{declaration.name}" belongs to batches of test cases.')
        flow = loading[declaration.name] = DeclaredFlow(declaration.name)
        flow._declaration, declaration.refuse, declaration.revision = declaration, self._refusal, revision
        add_steps(lambda reference: self._child(reference, loading, shelf))
        flow._definition()
        return flow

    def _child(self, reference: str, loading: dict[str, DeclaredFlow], shelf: Shelf) -> DeclaredFlow:
        """Find a child by its flow's name, or by the name of the file that it came from. No file is ever read."""
        file = PurePosixPath(reference).name
        by_file = (each.name for each in self._started.values() if each._file == file)
        for name in (reference, *by_file, file.rpartition(":")[2], PurePosixPath(file).stem):
            if found := loading.get(name) or shelf.flows.get(name):
                return found
            if name in shelf.texts:
                try:
                    if name not in shelf.unusable:
                        return self._read(shelf.texts[name], shelf.saves[name].revision, loading, shelf)
                    reason = shelf.unusable[name].reason
                except InputError as error:
                    reason = _reason(error)
                raise InputError(f'the saved flow "{name}" cannot run here: {reason}')
            if name in self._started:
                return self._started[name]
        raise InputError(f'"{reference}" is not a flow that this server was started with, or has saved.')

    def _refusal(self, use: str, args: Any) -> str | None:
        if not kinds.is_kind(use):
            if (":" in use or "." in use) and all(use != known for known, _ in self._uses):
                return f'"{use}" is not a function that the flows this server was started with use.'
            return None
        fn, args = kinds.resolve(use), args if isinstance(args, dict) else {}
        if opener := getattr(fn, "opens_files", lambda _: None)(args):
            return f"{opener} can open a file, so it is only for flows that the server is started with."
        for name in getattr(fn, "names_files", ()):
            value = args.get(name)
            known = [given.get(name) for kind, given in self._uses if kind == use and isinstance(given, dict)]
            is_fixed = value in known and "{" not in str(value)
            if value is not None and not is_fixed and not _ONLY_A_SECRET.fullmatch(str(value)):
                return f'"{name}" could name a file, so here it must be a secret alone, as in "{{{{ secrets.NAME }}}}".'
        return None


def _tell_ended(saves: Iterable[Saved]) -> None:
    for each in saves:
        log.warning(
            'flow.superseded: the file of flow "%s" has changed, so the text that was saved over it no longer applies. '
            "It stays among the flow's versions, as revision %s.",
            each.flow,
            each.revision,
        )


def _reason(error: Exception) -> str:
    faults = error.faults if isinstance(error, InputError) else [str(error)]
    return " ".join(
        f"Line {at[1]}: {at[2]}" if (at := PLACED.fullmatch(each)) else each for each in faults[:_FAULTS_TOLD]
    )


def _uses_of(flow: DeclaredFlow) -> Iterator[tuple[str, Any]]:
    for spec in flow._definition().graph.steps:
        undo = values.decode(spec.undo) or {}
        for use, args in ((spec.use, values.decode(spec.args)), (undo.get("use"), undo.get("with"))):
            if use is not None:
                yield use, args
