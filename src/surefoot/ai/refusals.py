"""What a provider's error means for the step: wait, try again, or stop."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from surefoot import PermanentError, SurefootError, Throttled
from surefoot.ai.endpoint import Endpoint
from surefoot.transport import retry_after

_QUOTED_CHARS = 500

_NO_MONEY = re.compile(
    r"insufficient.(quota|balance|credit|funds)|exceeded.(your.)?current.quota|credit balance|arrearage"
    r"|billing_(error|hard_limit|not_active)|余额不足|欠费",
    re.IGNORECASE,
)
# Alibaba and Google report a rate limit in the words that OpenAI uses for an empty account.
_QUOTA_IS_A_RATE = ("aliyuncs.com", "googleapis.com")
_BUSY = re.compile(r"overloaded|rate.?limit|loading model", re.IGNORECASE)


class ProviderError(SurefootError):
    """The provider failed, and may do better next time."""

    code = "provider"


@dataclass(frozen=True, slots=True)
class Refusal:
    """A provider's error response. `status` is 200 if the error came in place of a reply, or in the middle of one."""

    status: int
    body: object
    headers: Mapping[str, str]

    @property
    def text(self) -> str:
        return self.body if isinstance(self.body, str) else json.dumps(self.body, ensure_ascii=False)

    @property
    def message(self) -> str:
        said = self.body[0] if isinstance(self.body, list) and self.body else self.body
        for key in ("error", "detail", "message"):
            said = said.get(key) or said if isinstance(said, dict) else said
        return " ".join((said if isinstance(said, str) else self.text).split())

    @property
    def may_be_billed(self) -> bool:
        """Whether a gateway timed out, in which case the model may have gone on working and been billed."""
        return self.status in (504, 524)

    def as_error(self, endpoint: Endpoint) -> Exception:
        status, where, wait = self.status, endpoint.url, retry_after(self.headers) or None
        said = f"It said{'' if status == 200 else f' ({status})'}: {endpoint.hide(self.message)[:_QUOTED_CHARS]}"
        is_rate = status == 429 and endpoint.is_at(*_QUOTA_IS_A_RATE)
        if status == 402 or (_NO_MONEY.search(self.text) and not is_rate):
            return PermanentError(f"The account at {where} is out of credit or quota. Top it up, then retry. {said}")
        if status in (401, 403):
            problem = "refused the key" if endpoint.key else "needs a key"
            return PermanentError(f'{where} {problem} for model "{endpoint.model}". Check SUREFOOT_MODEL_KEY. {said}')
        if status == 429 and "request too large" in self.text.lower():
            return PermanentError(f"The request is over the account's limit per minute, so waiting cannot help. {said}")
        is_transient = status in (200, 408, 409) or status >= 500
        if status in (429, 529) or (is_transient and (wait is not None or _BUSY.search(self.text))):
            return Throttled(wait, f"{where} is throttling calls. {said}")
        if is_transient:
            return ProviderError(f"{where} failed. {said}")
        if status in (404, 405) or status < 400:
            settings = "SUREFOOT_MODEL, SUREFOOT_MODEL_URL and SUREFOOT_MODEL_API"
            return PermanentError(f'{where} does not serve model "{endpoint.model}". Check {settings}. {said}')
        return PermanentError(f"{where} refused the request. {said}")
