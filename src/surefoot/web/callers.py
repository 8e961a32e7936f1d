"""Who is asking. A route takes one of `Viewer`, `Operator` and `Admin`, and that is its rule of access."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar, Unpack

from fastapi import Depends, Request

from surefoot.model.database import Database, Schema
from surefoot.model.errors import SurefootError
from surefoot.model.settings import Settings
from surefoot.model.states import Role
from surefoot.service.cases import Cases
from surefoot.service.declared import RunOptions
from surefoot.service.engine import Engine, service_of
from surefoot.service.flow import Flow

T = TypeVar("T")


class Forbidden(SurefootError):
    code = "forbidden"


@dataclass(frozen=True)
class Caller:
    """Whoever made the request: the `name` and `role` of their token, and the request's `idempotency_key`, if any.

    Its methods block, so they suit routes that are not async. `engine` is there for those that are.
    """

    name: str
    role: Role
    engine: Engine
    idempotency_key: str | None = None
    _submitted: Iterator[int] = field(default_factory=itertools.count)

    @property
    def settings(self) -> Settings:
        """The server's settings."""
        return self.engine.settings

    def read(self, fn: Callable[[Database], T], *, schemas: Sequence[Schema] = ()) -> T:
        """Call `fn(db)` on a read-only snapshot, once the `schemas`' tables exist, and return what it returns."""
        return service_of(self.engine).read(fn, schemas)

    def write(self, fn: Callable[[Database], T], *, schemas: Sequence[Schema] = ()) -> T:
        """Call `fn(db)` in a transaction, once the `schemas`' tables exist. After a conflict it is called again."""
        return service_of(self.engine).write(fn, schemas)

    def submit(self, flow: Flow, input: object = None, **options: Unpack[RunOptions]) -> dict[str, Any]:
        """Store a run of `flow` in the caller's name, and `describe` it. `input` and `options` are as for `Flow.run`.

        If it has no `key`, it takes the request's Idempotency-Key, so a repeated request gets the same run.
        Raises InputError for bad input, and Conflict if the key has other input.
        """
        service, key = service_of(self.engine), self.idempotency_key
        service.take_up(flow)
        if key and not options.get("key"):
            options["key"] = f"{key}/{number}" if (number := next(self._submitted)) else key
        return self.describe(service.runs.submit(flow, input, options).run_id)

    def describe(self, run_id: str, *, payloads: bool = True) -> dict[str, Any]:
        """The run as `GET /api/runs/{run_id}` gives it. Without `payloads`, its values are null. Raises NotFound."""
        return dict(service_of(self.engine).runs.describe(run_id, payloads=payloads))

    def import_cases(self, flow: str, paths: Sequence[Path]) -> None:
        """Store the cases in these `paths` for the `flow` of this name, as `surefoot case import` does."""
        Cases(service_of(self.engine)).import_files(flow, paths)

    def audit(self, action: str, subject: str) -> None:
        """Note in the audit an `action` that starts no run, such as "topic.removed", and the `subject` it was on."""
        service_of(self.engine).audit(action, subject)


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
