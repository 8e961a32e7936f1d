"""Who is asking: the holder of a token, or the user who started the server."""

import asyncio
import hmac
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import Scope

from surefoot.model.errors import StoreError
from surefoot.model.states import Role
from surefoot.server.peers import Peers, is_loopback, looks_direct
from surefoot.server.problems import Refusal
from surefoot.service.engine import Engine, service_of

_SEND_ONE = "Send a token as: Authorization: Bearer TOKEN. Make one with: surefoot token create"
_NOT_THE_OWNER = "Without a token, this server answers only direct requests from the user who started it."
_OTHER_SITE = "The Host or Origin is not this server's own. Other addresses need tokens."


def bearer_token(headers: Headers) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class Auth:
    def __init__(self, engine: Engine, needs_tokens: bool) -> None:
        self._engine, self._needs_tokens = engine, needs_tokens
        self._peers = Peers()
        self._link_token: str | None = None

    def make_link_token(self) -> str:
        """An admin's token that is kept only in memory, so a copy in a log is of no use once this server stops."""
        self._link_token = f"sf_{secrets.token_urlsafe(32)}"
        return self._link_token

    def is_link_token(self, token: str) -> bool:
        return self._link_token is not None and hmac.compare_digest(token.encode(), self._link_token.encode())

    async def identify(self, scope: Scope) -> tuple[str, Role]:
        if (token := bearer_token(Headers(scope=scope))) is None:
            if await self._is_owner(scope):
                if not _is_own_site(Headers(scope=scope)):
                    raise Refusal("forbidden", _OTHER_SITE)
                return "local", Role.ADMIN
            raise Refusal("unauthorized", _SEND_ONE if self._needs_tokens else f"{_NOT_THE_OWNER} {_SEND_ONE}")
        if self.is_link_token(token):
            return "sign-in link", Role.ADMIN
        try:
            found = await asyncio.to_thread(service_of(self._engine).token_holder, token)
        except StoreError:
            # The cause names the database's host and user, and we do not yet know who is asking.
            raise StoreError("The database does not answer, so the token cannot be checked.") from None
        if found is None:
            raise Refusal("unauthorized", "The token is unknown, or has been revoked.")
        return found

    async def admit_to_public_page(self, scope: Scope) -> None:
        """The console's files need no token. But if every call that they make would be refused, refuse them too."""
        headers = Headers(scope=scope)
        if bearer_token(headers) is None and not _is_own_site(headers) and await self._is_owner(scope):
            raise Refusal("forbidden", _OTHER_SITE)

    async def _is_owner(self, scope: Scope) -> bool:
        if self._needs_tokens or not looks_direct(scope):
            return False
        if (is_own := self._peers.recall(client := scope["client"])) is None:
            is_own = await asyncio.to_thread(self._peers.is_own, client, scope.get("server"))
            self._peers.remember(client, is_own)
        return is_own


def _is_own_site(headers: Headers) -> bool:
    """The owner needs no token, so any page in their browser could act for them, by a form or by rebinding DNS."""
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        return is_loopback(urlsplit(f"//{host}").hostname) and (origin is None or urlsplit(origin).netloc == host)
    except ValueError:
        return False
