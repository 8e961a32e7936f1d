"""The plain HTTP clients that do the sending."""

import ssl
from dataclasses import dataclass, field

import httpx2

from surefoot import transport
from surefoot.ai.stand_ins import StandIn

# The SDKs' own clients allow this many, and httpx2 by default a tenth of it.
_LIMITS = httpx2.Limits(max_connections=1_000, max_keepalive_connections=100)


@dataclass(frozen=True, slots=True, kw_only=True)
class Network:
    verify: ssl.SSLContext | bool
    proxy: str | None = field(repr=False)

    def open(self, stand_in: StandIn | None = None) -> httpx2.AsyncClient:
        if stand_in:
            return httpx2.AsyncClient(transport=httpx2.MockTransport(stand_in))
        return httpx2.AsyncClient(verify=self._trusted(), proxy=self.proxy, limits=_LIMITS, follow_redirects=True)

    def open_sync(self) -> httpx2.Client:
        return httpx2.Client(verify=self._trusted(), proxy=self.proxy, limits=_LIMITS, follow_redirects=True)

    def _trusted(self) -> ssl.SSLContext | bool:
        return transport.tls_context() if self.verify is True else self.verify
