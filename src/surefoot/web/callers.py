"""Who is asking. A route takes one of `Viewer`, `Operator` and `Admin`, and that is its rule of access."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar, Unpack

from fastapi import Depends, Request

from surefoot.engine.runs.submit import Submitted
from surefoot.engine.tokens import Role
from surefoot.engine.views import run_views
from surefoot.model.database import Database, Schema
from surefoot.model.errors import StoreError, SurefootError
from surefoot.model.settings import Settings
from surefoot.service.declared import DeclaredFlow, RunOptions
from surefoot.service.engine import Engine
from surefoot.service.flow import Flow
from surefoot.service.library import Library
from surefoot.service.runtime import Runtime
from surefoot.store import health
from surefoot.store.base import Tx, give_up_at
from surefoot.store.migrations.runner import migrate
from surefoot.store.user_transaction import call_with_database

T = TypeVar("T")


class Forbidden(SurefootError):
    code = "forbidden"


@dataclass(frozen=True)
class Caller:
    """Its methods block, so they suit routes that are not async. `engine` is there for those that are."""

    name: str
    role: Role
    engine: Engine
    _library: Callable[[], Library]
    _key: str | None = None  # the request's Idempotency-Key
    _submitted: Iterator[int] = field(default_factory=itertools.count)

    @property
    def settings(self) -> Settings:
        return self.engine.settings

    def read(self, fn: Callable[[Database], T], *, schemas: Sequence[Schema] = ()) -> T:
        migrate(self._runtime.core.store, schemas)
        return self._runtime.core.store.read(lambda tx: call_with_database(tx, fn), for_user=True)

    def write(self, fn: Callable[[Database], T], *, schemas: Sequence[Schema] = ()) -> T:
        migrate(self._runtime.core.store, schemas)
        return self._runtime.write(fn)

    def submit(self, flow: Flow, input: object = None, **options: Unpack[RunOptions]) -> dict[str, Any]:
        """Store a run in the caller's name, and give it in the shared JSON shape.

        If it has no `key`, it takes the request's Idempotency-Key, so a repeated request gets the same run.
        """
        if not self._runtime.knows(flow):
            self._runtime.register(flow)
        if self._key and not options.get("key"):
            options["key"] = f"{self._key}/{number}" if (number := next(self._submitted)) else self._key
        return self.describe(self._submit(flow, input, options).run_id)

    def describe(self, run_id: str, *, payloads: bool = True) -> dict[str, Any]:
        return self._look(lambda tx: run_views.whole(tx, run_views.exactly(tx, run_id), payloads=payloads))

    def audit(self, action: str, subject: str) -> None:
        """Note in the audit an action that starts no run."""
        self._runtime.apply(lambda txn: txn.audit(action, subject))

    @property
    def _runtime(self) -> Runtime:
        return self.engine._runtime

    def _submit(self, flow: DeclaredFlow, input: object, options: RunOptions) -> Submitted:
        """The committer waits for the database for ever, which a request must not."""
        answer = self._runtime.submit(flow, input, options)
        while not wait([answer], timeout=1).done:
            try:
                self._look(lambda tx: tx.all("SELECT 1"))
                if time.monotonic() > give_up_at.get():
                    health.try_writing(self._runtime.core.store)
            except StoreError as error:
                raise StoreError(f"{error} The run may yet start, so look for it, or repeat it by its key.") from None
        return answer.result()

    def _look(self, view: Callable[[Tx], T]) -> T:
        return self._runtime.core.store.read(view)


@dataclass(frozen=True)
class AtLeast:
    role: Role

    async def __call__(self, request: Request) -> Caller:
        caller: Caller = request.scope["surefoot.caller"]
        if not caller.role.covers(self.role):
            raise Forbidden(f'This needs the role {self.role}, and token "{caller.name}" has {caller.role}.')
        return caller


Viewer = Annotated[Caller, Depends(AtLeast(Role.VIEWER))]
Operator = Annotated[Caller, Depends(AtLeast(Role.OPERATOR))]
Admin = Annotated[Caller, Depends(AtLeast(Role.ADMIN))]
