"""One attempt at a step: what it reads of its run, and what it has gathered."""

import contextlib
import contextvars
import re
import threading
from collections import defaultdict
from concurrent.futures import Future
from typing import Any, TypeVar

from surefoot.engine import fencing, loops
from surefoot.engine.history import checkpointing
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.credentials import Credentials, found_in
from surefoot.model.errors import PermanentError, UnstorableValue
from surefoot.model.graph import Graph
from surefoot.model.ids import step_id
from surefoot.model.limits import MAX_ITEMS
from surefoot.model.masks import Mask
from surefoot.model.rows import StepRow
from surefoot.model.work import Outcome, Round, Suspended, Wait
from surefoot.store.queries import credentials, graphs, large_values, sources, steps
from surefoot.worker.active_task import ActiveTask
from surefoot.worker.replay.recordings import Replay
from surefoot.worker.secrets import Secrets
from surefoot.worker.step_store import Services, StepStore
from surefoot.worker.variables import Variables

T = TypeVar("T")
# An argument larger than this is not kept. It is already stored, and a loop would store it for every item.
MOST_CHARS = 50_000
_ONLY_A_SECRET = re.compile(r"\{\{\s*secrets\.\w+\s*\}\}")
_SECRETS = re.compile(r"\bsecrets\b")
_making_context = threading.Lock()

running_attempt: contextvars.ContextVar["Attempt | None"] = contextvars.ContextVar("surefoot_attempt", default=None)


class Attempt(StepStore):
    def __init__(self, active: ActiveTask, services: Services) -> None:
        super().__init__(active, services)
        self._variables: Variables | None = None
        self._has_kept_arguments = self.claim.row.begun
        self.has_asked = False  # for an approval, or for a child run, which may have asked for one
        self.read_its_run = False  # through the context, beyond its arguments
        self.template_names: dict[str, Any] | None = None
        self.verdict: Outcome | None = None  # how it ends, whatever its code does from now on
        self.replay: Replay | None = None
        self.counts: dict[str, int] = defaultdict(int)
        self.made_context: Any = None

    @property
    def context(self) -> Any:
        if (context := self.made_context) is None:
            with _making_context:  # Several of the step's threads may be the first to ask.
                context = self.made_context = self.made_context or self.services.make_context(self)
        return context

    @property
    def is_offline(self) -> bool:
        return self.replay is not None and self.replay.is_offline

    @property
    def variables(self) -> Variables:
        if self._variables is None:
            self._variables = Variables(self)
        return self._variables

    @property
    def has_used_variables(self) -> bool:
        return self._variables is not None

    def pin_variables(self) -> Future[None] | None:
        return self._variables.pin(self.claim.step_id) if self._variables else None

    def forget_variables(self) -> None:
        """Drop the variables that were read, so that they are read afresh when next asked for."""
        self._variables = None

    def next_number(self, name: str) -> int:
        """Number repeated calls in the same way in every attempt. An undo's calls get negative numbers."""
        self.counts[name] += 1
        return -self.counts[name] if self.claim.row.undoing else self.counts[name]

    def granted(self, answer: T | Wait | PermanentError) -> T:
        if isinstance(answer, Wait):
            # The wait is noted, so that it holds even if the step's code swallows the exception.
            self.verdict = self.verdict or answer
            raise Suspended(answer)
        if isinstance(answer, PermanentError):
            raise answer
        return answer

    def credentials_in(self, value: object) -> Credentials:
        """Find the credentials in a value. Secrets are left out, since they are masked and never stored."""
        return found_in(values.decode(self.secrets.encode(value, "An HTTP message")))

    def note_credentials(self, value: object) -> Future[None] | None:
        """Have those in this JSON masked wherever the run is shown."""
        if not (found := self.credentials_in(value)):
            return None

        return self.write(lambda txn: credentials.add(txn.sql, fencing.locked(txn, self.claim).root_id, found))

    def note_arguments(self, written: Any, rendered: Any) -> None:
        if not self._has_kept_arguments:
            self._has_kept_arguments = True
            claim, shown = self.claim, _without_secrets(written, rendered, self.secrets)
            found = found_in(shown)
            # Credentials are masked before storing, since some of them are stored nowhere else.
            name, text = checkpointing.arguments_checkpoint(claim.attempt), values.encode(Mask(found)(shown))

            def add(txn: Transaction) -> None:
                checkpointing.save(txn, claim, name, text, quiet=True)
                if claim.spec.use == "http":
                    credentials.add(txn.sql, claim.root_id, found)

            self.write(add)

    def input(self, *, shared: bool = False) -> Any:
        return self.load(self.claim.input, "The input", shared=shared)

    def input_names(self) -> list[str]:
        return list(self.input(shared=True))

    def input_named(self, name: str, *, shared: bool = False) -> list[Any]:
        whole = self.input(shared=True)
        if name not in whole:
            return []
        is_ours = shared or not large_values.is_reference(self.claim.input)
        return [whole[name] if is_ours else values.unpack(values.pack(whole[name]))]

    def output_of(self, step: str, *, shared: bool = False) -> Any:
        if step in self.claim.results:
            stored = self.claim.results[step]
        else:
            stored = (self.claim.row if step == self.claim.spec.name else self._earlier(step)).output
        return self.load(stored, f'The output of step "{step}"', shared=shared)

    def error_of(self, step: str) -> Any:
        stored = self.claim.errors.get(step) if step in self.claim.results else self._earlier(step).error
        return self.load(stored, f'The error of step "{step}"')

    def _earlier(self, name: str) -> StepRow:
        id = step_id(self.claim.scope_id, self.claim.scope_graph.positions[name])
        return self.read(lambda tx: steps.by_ids(tx, [id]))[0]

    def variable_names(self) -> list[str]:
        return self.variables.names()

    def has_variable(self, name: str) -> bool:
        return self.variables.has(name)

    def variable(self, name: str) -> Any:
        return self.variables.get(name)

    def loop_names(self) -> dict[str, Any]:
        return dict(self.load(self.claim.item, "The item") or {})

    def secret(self, name: str) -> str:
        return self.secrets.read(name, may_be_unset=self.is_offline)

    def stored_graph(self, version: str) -> Graph | None:
        return self.read(lambda tx: graphs.load(tx, version) if sources.has_version(tx, version) else None)

    def last_round(self) -> Round | None:
        claim, loop = self.claim, self.read(lambda tx: loops.latest(tx, self.claim))
        if loop is None:
            return None
        if loop.reopened != claim.row.reopened:
            self.granted(self.write(lambda txn: loops.resume(txn, claim, loop.id)).result())
        elif not loop.is_over:
            self.granted(loops.wait_for(loop.id))
        what = f'The output of a child run of step "{claim.spec.name}"'
        return self.read(lambda tx: loops.gather(tx, loop, claim, lambda text: self.load(text, what)))

    def start_round(self, number: int, graph: Graph, inputs: list[Any]) -> None:
        what, is_refused = f'An item of step "{self.claim.spec.name}"', len(inputs) > MAX_ITEMS
        texts = [""] * len(inputs) if is_refused else [self.secrets.pack(each, what) for each in inputs]
        self.pin_variables()
        self.granted(self.write(lambda txn: loops.start(txn, self.claim, number, graph, texts)).result())


def _without_secrets(written: Any, rendered: Any, secrets: Secrets) -> Any:
    """Return rendered arguments as JSON to show. A template stays as written if it is large or uses a secret."""
    if isinstance(written, dict):
        return {str(name): _without_secrets(each, rendered[name], secrets) for name, each in written.items()}
    if isinstance(written, list):
        return [_without_secrets(*pair, secrets) for pair in zip(written, rendered, strict=True)]
    reads_secrets = isinstance(written, str) and "{" in written and _SECRETS.search(written)
    if _is_small(rendered) and not (reads_secrets and _SECRETS.search(_ONLY_A_SECRET.sub("", written))):
        with contextlib.suppress(UnstorableValue):
            text = secrets.encode(rendered, "An argument")
            # A very short secret is not masked.
            if not reads_secrets or text.count("[secret ") >= len(_ONLY_A_SECRET.findall(written)):
                return values.decode(text)
    return values.decode(values.encode(written))


def _is_small(value: object) -> bool:
    """Whether the value fits in MOST_CHARS. This stops as soon as it knows, so a large value costs no more."""
    room, pending = MOST_CHARS, [value]
    while pending and room >= 0:
        item = pending.pop()
        room -= len(item) if isinstance(item, str | list | dict) else 1
        if room >= 0 and isinstance(item, list | dict):
            pending += [*item, *item.values()] if isinstance(item, dict) else item
    return room >= 0
