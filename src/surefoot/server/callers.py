"""The caller of one of Surefoot's own routes, which unlike an application's may call the whole service."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends

from surefoot.model.errors import InputError
from surefoot.model.states import Role
from surefoot.service.offer import Offer
from surefoot.service.service import Service
from surefoot.web.callers import AtLeast, Caller


@dataclass(frozen=True, kw_only=True)
class OwnCaller(Caller):
    service: Service
    offer: Offer

    def key_or(self, in_body: str | None) -> str | None:
        if in_body and self.idempotency_key and in_body != self.idempotency_key:
            raise InputError("The Idempotency-Key header and the body's key differ. Give one.")
        return self.idempotency_key or in_body


Viewer = Annotated[OwnCaller, Depends(AtLeast(Role.VIEWER))]
Operator = Annotated[OwnCaller, Depends(AtLeast(Role.OPERATOR))]
Admin = Annotated[OwnCaller, Depends(AtLeast(Role.ADMIN))]
