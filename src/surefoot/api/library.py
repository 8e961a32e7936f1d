"""The flows that a server offers: those that it was started with, and those that have been saved over HTTP."""

import logging
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from surefoot.api.flow import Flow
from surefoot.api.runtime import Runtime
from surefoot.engine.change import Change
from surefoot.flows import kinds
from surefoot.flows.yaml_flow import read_flow
from surefoot.model import values
from surefoot.model.errors import InputError, NotFound, did_you_mean
from surefoot.model.ids import batch_flow_name
from surefoot.store import runs, sources
from surefoot.store.base import Tx
from surefoot.worker.secrets import require_none_in_flow

log = logging.getLogger("surefoot")

LABEL = "source"
# The parser is slow enough that a request must not bring as much as a file may.
MAX_SOURCE_CHARS = 250_000
_ONLY_A_SECRET = re.compile(r"\{\{\s*secrets\.\w+\s*\}\}")


class Library:
    def __init__(self, runtime: Runtime, started: Iterable[Flow], applications: Iterable[Flow] = ()) -> None:
        self._runtime = runtime
        self._reserved = {each.name for flow in applications for each in flow._family()}
        self._started = {each.name: each for flow in started for each in flow._family()}
        self._reserved -= self._started.keys()
        self._uses = [pair for flow in self._started.values() for pair in _uses_of(flow)]
        self._saved: dict[str, Flow] = {}
        self._seen: dict[str, sources.Saved] = {}
        self._guard = threading.RLock()

    def flows(self) -> dict[str, Flow]:
        self.refresh()
        return self._started | self._saved

    def get(self, name: str) -> Flow:
        if name not in (flows := self.flows()):
            raise NotFound(f"This server has no flow {name!r}.{did_you_mean(name, flows)}")
        return flows[name]

    def refresh(self) -> None:
        """Take up what any server has saved. A file that has changed since then wins."""
        store = self._runtime.core.store
        # Not under the guard: while the database is away, a request must not queue behind one who waits for ever.
        if store.read(sources.latest) == self._seen:
            return

        def read(tx: Tx) -> tuple[dict[str, sources.Saved], dict[str, str]]:
            latest = sources.latest(tx)
            wanted = [saved for saved in latest.values() if self._outranks_file(saved)]
            return latest, {each.flow: values.decode(sources.source_of(tx, each.version)) for each in wanted}

        with self._guard:
            latest, texts = store.read(read)
            if latest == self._seen:
                return
            loaded: dict[str, Flow] = {}
            for name in texts:
                try:
                    flow = self._load_saved(name, texts, loaded)
                    for each in loaded.values():
                        self._runtime.schedules.note_saved(each._definition(), latest[each.name].replaces)
                    self._runtime.register(flow)
                except InputError as error:
                    log.warning('flow.unusable: the saved flow "%s" cannot run here. %s', name, error)
            self._saved, self._seen = loaded, latest

    def _load_saved(self, name: str, texts: dict[str, str], loaded: dict[str, Flow]) -> Flow:
        if name not in loaded:
            try:
                self._read(
                    texts[name],
                    loaded,
                    lambda child: self._load_saved(child, texts, loaded) if child in texts else None,
                )
            except InputError:
                loaded.pop(name, None)
                raise
        return loaded[name]

    def check(self, source: str) -> Flow:
        """Raises InputError with every fault, each starting with `source:LINE:`."""
        if len(source) > MAX_SOURCE_CHARS:
            raise InputError(f"{LABEL}:1: it has more than {MAX_SOURCE_CHARS:,} characters. Keep it in a file.")
        self.refresh()
        return self._read(source, {}, self._saved.get)

    def save(self, source: str) -> Flow:
        definition = (flow := self.check(source))._definition()
        require_none_in_flow(graph := definition.graph, self._runtime.settings)

        def verb(change: Change) -> None:
            runs.save_graph(change.tx, graph)
            saved = (graph.version, flow.name, change.now, change.actor or "", self._file_version(flow.name))
            sources.save(change.tx, sources.Saved(*saved), values.encode(source))
            self._runtime.schedules.save(change.tx, definition, self._file_version(flow.name))
            change.audit("flow.saved", f"{flow.name} ({graph.version})")

        self._runtime.apply(verb)
        return self.get(flow.name)

    def _outranks_file(self, saved: sources.Saved) -> bool:
        if saved.flow not in self._started:
            return True
        graph = self._started[saved.flow]._definition().graph
        return saved.replaces in (graph.version, graph.version_without_types)

    def _file_version(self, name: str) -> str | None:
        return self._started[name]._definition().graph.version if name in self._started else None

    def _read(self, source: str, loading: dict[str, Flow], saved: Callable[[str], Flow | None]) -> Flow:
        declaration, add_steps = read_flow(source, LABEL, "")
        if declaration.name in self._started and self._started[declaration.name]._declaration.source is None:
            raise InputError(f'{LABEL}:1: "{declaration.name}" is a Python flow, so it cannot be replaced from here.')
        if declaration.name in self._reserved:
            raise InputError(f'{LABEL}:1: the name "{declaration.name}" belongs to one of the applications.')
        if declaration.name.endswith(batch_flow_name("")):
            raise InputError(f'{LABEL}:1: a name like "{declaration.name}" belongs to batches of test cases.')
        flow = loading[declaration.name] = Flow(declaration.name)
        flow._declaration, declaration.refuse = declaration, self._refusal

        def child(reference: str) -> Flow:
            """Never from the disk: by a flow's name, or by the name of the file that it came from."""
            file = PurePosixPath(reference).name
            by_file = (each for each in self._started.values() if each._file == file)
            for name in (
                reference,
                *(each.name for each in by_file),
                file.rpartition(":")[2],
                PurePosixPath(file).stem,
            ):
                if found := loading.get(name) or saved(name) or self._started.get(name):
                    return found
            raise InputError(f'"{reference}" is not a flow that this server was started with, or has saved.')

        add_steps(child)
        flow._definition()
        return flow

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


def _uses_of(flow: Flow) -> Iterator[tuple[str, Any]]:
    for spec in flow._definition().graph.steps:
        undo = values.decode(spec.undo) or {}
        for use, args in ((spec.use, values.decode(spec.args)), (undo.get("use"), undo.get("with"))):
            if use is not None:
                yield use, args
