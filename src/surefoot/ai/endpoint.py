"""Where a model is, which API it speaks, and its key."""

import os
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote, urlsplit

from surefoot import InputError, hide_secrets
from surefoot.model.urls import ServiceUrl

if TYPE_CHECKING:
    from surefoot.model.settings import Settings

_OFFICIAL = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_OWN_MODELS = {"openai": r"(ft:)?(gpt-(?!oss)|chatgpt|o\d)", "anthropic": r"claude"}
# Paths that people often paste as part of the URL, although the SDK adds them itself.
_SURPLUS_PATH = {"openai": r"/chat/completions$", "anthropic": r"/v1(/messages)?$"}
# A shorter key is a placeholder such as "ollama", and hiding that would garble messages.
MIN_SECRET_CHARS = 8

_HOW_TO_SET = (
    "Set SUREFOOT_MODEL to its name, SUREFOOT_MODEL_URL to its endpoint (for Ollama, http://localhost:11434/v1; "
    "OpenAI and Anthropic need none), and SUREFOOT_MODEL_KEY if it needs a key."
)


def has_model(settings: "Settings") -> bool:
    """Whether a chat model is named in `settings`, which in a step is `ctx.settings`."""
    return bool(settings.model)


def require_model(settings: "Settings") -> None:
    """Raise an `InputError` that says what to set, unless `settings` are enough to call a model. Nothing is sent."""
    Endpoint.of(settings)


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One model at one address. The login and query are kept apart from `url`, so that messages may show it."""

    api: str
    url: str
    model: str
    key: str | None = field(repr=False)
    login: tuple[str, str] | None = field(repr=False)
    query: tuple[tuple[str, str], ...] = field(repr=False)

    @classmethod
    def of(cls, settings: "Settings", model: str | None = None) -> "Endpoint":
        if not (model := model or settings.model):
            raise InputError(f"No model is set. {_HOW_TO_SET}")
        if settings.model_url:
            ServiceUrl.parse("SUREFOOT_MODEL_URL", settings.model_url, ("http", "https"))
        api = settings.model_api or _likely_api(settings.model_url, model)
        given = settings.model_url or os.environ.get(f"{api.upper()}_BASE_URL")
        if not given and not re.match(_OWN_MODELS[api], model):
            # Guessing the endpoint could send one provider's key to another.
            raise InputError(f'Model "{model}" has no endpoint. Set SUREFOOT_MODEL_URL.')
        parts = urlsplit(given or _OFFICIAL[api])
        if not parts.hostname:
            raise InputError("SUREFOOT_MODEL_URL names no host.")
        is_sdks_own = not settings.model_url or parts.hostname == urlsplit(_OFFICIAL[api]).hostname
        key = settings.model_key or (os.environ.get(f"{api.upper()}_API_KEY", "").strip() if is_sdks_own else None)
        if not key and not given:
            raise InputError(f'Model "{model}" needs a key. Set SUREFOOT_MODEL_KEY.')
        if key and not re.fullmatch(r"[ -~]+", key):
            raise InputError("SUREFOOT_MODEL_KEY holds a line break or a character that is not ASCII. Copy it again.")
        path = re.sub(_SURPLUS_PATH[api], "", parts.path.rstrip("/"))
        login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        return cls(api, url, model, key or None, login, tuple(parse_qsl(parts.query)))

    def is_at(self, *domains: str) -> bool:
        return f".{urlsplit(self.url).hostname}".endswith(tuple(f".{domain}" for domain in domains))

    def hide(self, text: str) -> str:
        """Mask this endpoint's credentials in a provider's message. Providers often quote a key that they refuse."""
        secrets = (self.key or "", *(self.login or ()), *(value for _, value in self.query))
        return hide_secrets(text, (each for each in secrets if len(each) >= MIN_SECRET_CHARS))


def _likely_api(url: str | None, model: str) -> str:
    parts = urlsplit(url or "")
    path = parts.path.rstrip("/")
    if parts.hostname == "api.anthropic.com" or re.search(r"/anthropic(/v1)?$|/v1/messages$", path):
        return "anthropic"
    # A gateway that serves Claude under /v1 speaks OpenAI's API.
    return "anthropic" if model.startswith("claude") and not path else "openai"
