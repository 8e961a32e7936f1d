"""HTTP clients that make each call of the OpenAI and Anthropic SDKs inside a step a Surefoot call."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import ssl

    import httpx2


def http_client(*, verify: "ssl.SSLContext | bool" = True, proxy: str | None = None) -> "httpx2.AsyncClient":
    """An HTTP client for an async SDK, as in `AsyncOpenAI(http_client=ai.http_client())`.

    Inside a step, each model call is checkpointed, reserved against the run's budget, priced, and streamed to
    watchers. Outside one, it is a plain client. Make it once: any step, thread and event loop may use it.

    `verify` and `proxy` are as for `httpx2.AsyncClient`. Set timeouts, headers and retries on the SDK's client.
    """
    from surefoot.ai.sdk.clients import AsyncClient
    from surefoot.ai.sdk.network import Network

    return AsyncClient(Network(verify=verify, proxy=proxy))


def sync_http_client(*, verify: "ssl.SSLContext | bool" = True, proxy: str | None = None) -> "httpx2.Client":
    """Like `http_client`, for a blocking SDK, as in `OpenAI(http_client=ai.sync_http_client())`."""
    from surefoot.ai.sdk.clients import SyncClient
    from surefoot.ai.sdk.network import Network

    return SyncClient(Network(verify=verify, proxy=proxy))
