"""A step's view of its run's variables: what it has read, and what it will write."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future
from typing import Any

from surefoot.engine import variables
from surefoot.engine.variables import computed
from surefoot.model import tags, values
from surefoot.model.errors import ErrorInfo, PermanentError
from surefoot.model.validation import name_fault
from surefoot.model.work import Assignments
from surefoot.worker.step_store import StepStore


class Variables:
    """Holds names and values in their stored form, and decodes them only when code asks for them."""

    def __init__(self, attempt: StepStore) -> None:
        self._attempt = attempt
        self._stored: Mapping[str, str] | None = None
        self._for_code: dict[str, tuple[str, Any]] = {}
        self._pinned: set[str] = set()
        self.written: dict[str, str] = {}
        self.seen: dict[str, str | None] = {}  # None for a variable that did not exist

    @property
    def stored(self) -> Mapping[str, str]:
        """The variables as they were when the step first looked."""
        if self._stored is None:
            claim = self._attempt.claim
            self._stored = self._attempt.read(lambda tx: variables.current(tx, claim.scope_graph, claim.scope_id))
        return self._stored

    def names(self) -> list[str]:
        return list(map(values.decode, {**self.stored, **self.written}))

    def note_read(self, name: object) -> None:
        if isinstance(name, str) and (key := values.encode(name)) not in self.written:
            self.seen[key] = self.stored.get(key)

    def get(self, name: str) -> Any:
        """Return a variable as tagged JSON, which the caller is free to change."""
        key = values.encode(name)
        return self._attempt.load(self.written.get(key) or self.stored[key], f'Variable "{name}"')

    def pin(self, step_id: str, names: Collection[str] | None = None) -> Future[None] | None:
        """Store what has been read so far, for the check that a later pass of that step makes when it ends."""
        wanted = self.seen.keys() - self._pinned if names is None else self.seen.keys() & names
        if not (unpinned := {name: self.seen[name] for name in wanted}):
            return None
        self._pinned.update(unpinned)
        return self._attempt.write(lambda txn: variables.pin(txn, self._attempt.claim, step_id, unpinned))

    def set(self, name: str, value: object) -> None:
        self.written[self._key(name)] = self._attempt.secrets.pack(value, f'Variable "{name}"')

    def has(self, name: str) -> bool:
        self.note_read(name)
        return (key := values.encode(name)) in self.written or key in self.stored

    def snapshot(self) -> dict[str, Any]:
        """Return the variables for users' code. It may ask at every turn of a loop, so each is parsed once."""
        for key, text in {**self.stored, **self.written}.items():
            if self._for_code.get(name := values.decode(key), ("",))[0] != text:
                self._for_code[name] = text, tags.untagged(self.get(name))
        return _Watched({name: value for name, (_, value) in self._for_code.items()}, self.note_read)

    def _key(self, name: str) -> str:
        what = "a variable's name"
        if fault := name_fault(what, name) or self._attempt.secrets.name_fault(what, name):
            raise PermanentError(f'Step "{self._attempt.claim.spec.name}": {fault}')
        return values.encode(name)

    def assignments(self, sets: Mapping[str, Callable[[], Any]]) -> Assignments:
        """Return what the step's function has set, followed by the results of its `set` templates."""
        seen, own, began = self.seen, dict(self.written), time.thread_time()
        texts: dict[str, str] = {}
        sources: dict[str, list[str]] = {}
        self.seen, read = {}, dict[str, str | None]()
        for name, evaluate in sets.items():
            key = self._key(name)
            texts[key] = self._attempt.secrets.pack(evaluate(), f'Variable "{name}"')
            sources[key], read, self.seen = list(self.seen), read | self.seen, {}
        self.seen = seen
        # A template that reads its own variable is evaluated again if that changes. Other writes cannot be.
        fixed = [key for key in own | texts if key in own or key not in sources[key]]
        marked = {
            key: computed(text, sources.get(key, ()), by_code=key in fixed and key in seen)
            for key, text in (own | texts).items()
        }
        return Assignments(marked, fixed, seen, read, lambda now: self._again(sets, now), time.thread_time() - began)

    def _again(self, sets: Mapping[str, Callable[[], Any]], now: Mapping[str, str]) -> Mapping[str, str] | ErrorInfo:
        self._stored = now
        try:
            return self.assignments(sets).values
        except PermanentError as error:
            return self._attempt.secrets.error_info(error, self._attempt.scrub)


class _Watched(dict[str, Any]):
    """A dict that says which of its keys are read, so that a change to any other is no conflict."""

    def __init__(self, content: Mapping[str, Any], note_read: Callable[[object], None]) -> None:
        super().__init__(content)
        self._note_read = note_read

    def __getitem__(self, name: str) -> Any:
        self._note_read(name)
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self._note_read(name)
        return super().__contains__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def pop(self, name: str, *default: Any) -> Any:
        self._note_read(name)
        return super().pop(name, *default)

    def setdefault(self, name: str, default: Any = None) -> Any:
        self._note_read(name)
        return super().setdefault(name, default)

    def __iter__(self) -> Iterator[str]:
        # Overriding this also makes `dict(vars)` and `**vars` go through __getitem__.
        return iter(self.keys())

    def items(self) -> Any:
        return dict(self).items()

    def values(self) -> Any:
        return dict(self).values()

    def __reduce__(self) -> Any:
        return dict, (dict(self),)
