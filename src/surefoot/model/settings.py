"""Settings: arguments and flags first, then SUREFOOT_* variables, then surefoot.toml."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from surefoot.model.errors import InputError, did_you_mean
from surefoot.model.limits import MAX_SECONDS

_PREFIX = "SUREFOOT_"
_FILE = Path("surefoot.toml")

Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS)]
Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(BaseModel):
    """US dollars per million tokens. Cached tokens with no price of their own cost as much as other input."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

    db: str = Field("sqlite:///.surefoot/surefoot.db", repr=False, description="A SQLite or PostgreSQL URL.")
    slots: int = Field(64, ge=0, le=100_000, description="The most steps in progress at once in one worker.")
    lease_seconds: Seconds = Field(15, description="How long a silent worker keeps its steps.")
    running_timeout_seconds: Seconds = Field(600, description="How long a step with no timeout may stall.")
    sweep_seconds: Seconds = Field(1, description="How often a worker looks for lost steps.")
    # Under the ten seconds that Docker allows between SIGTERM and SIGKILL.
    grace_seconds: float = Field(8, ge=0, le=MAX_SECONDS, description="How long a stopping worker lets steps finish.")
    retention_days: float | None = Field(None, gt=0, le=36_600, description="Delete runs this long after they end.")
    queues: frozenset[str] | None = Field(None, min_length=1, description="The queues to serve. The default is all.")
    log_format: Literal["text", "json"] = Field("text", description="`json` logs one object a line.")
    tracing: bool = Field(False, description="Whether to emit OpenTelemetry spans.")
    profile: Literal["local", "production"] = Field("local", description="`production` refuses unsafe settings.")
    redis_url: str | None = Field(None, repr=False, description="Redis, as a gate in front of single-flight leases.")
    amqp_url: str | None = Field(None, repr=False, description="RabbitMQ, to dispatch steps through.")
    allow_local_lease_fallback: bool | None = Field(None, description="Whether steps may start while Redis is down.")
    notice_url: str | None = Field(
        None, repr=False, description="A webhook, told of what needs a person or has failed."
    )
    console_url: str | None = Field(None, description="The console's public address, for links in notices.")
    model_url: str | None = Field(None, repr=False, description="The chat model's endpoint.")
    model: str | None = Field(None, description="The chat model's name.")
    model_key: str | None = Field(None, repr=False, description="The chat model's API key.")
    model_api: Literal["openai", "anthropic"] | None = Field(None, description="By default, guessed from URL and name.")
    prices: dict[str, Price] = Field(default_factory=dict, description="Prices by model, over the built-in ones.")
    embedding_model: str | None = Field(None, description="The model that embeds passages, or `none`.")
    embedding_url: str | None = Field(None, repr=False, description="The embedding endpoint, if it is not local.")
    embedding_key: str | None = Field(None, repr=False, description="The embedding endpoint's API key.")
    rerank_model: str | None = Field(None, description="The model that reranks search results.")
    glossary: str | None = Field(None, description="A file that replaces the search glossary.")
    edgar_user_agent: str | None = Field(None, description="Your name and e-mail address, for the SEC.")
    edgar_url: str | None = Field(None, repr=False, description="A mirror of the SEC's hosts.")

    @field_validator("queues", mode="before")
    @classmethod
    def _split(cls, given: object) -> object:
        names = [given] if isinstance(given, str) else given
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            return given
        return [part for name in names for part in name.split(",") if part.strip()]

    @field_validator("prices", mode="before")
    @classmethod
    def _from_json(cls, given: object) -> object:
        try:
            return json.loads(given) if isinstance(given, str) else given
        except ValueError:
            raise ValueError('write it as JSON: {"model-name": {"input": 0.4, "output": 1.2}}') from None

    @field_validator("notice_url", "console_url")
    @classmethod
    def _is_http(cls, given: str | None) -> str | None:
        if given is not None and not re.fullmatch(r"https?://[^\s/]\S*", given):
            raise ValueError("it must be an address that starts with https:// or http://")
        return given

    @field_validator("profile", "log_format", "model_api", mode="before")
    @classmethod
    def _any_case(cls, given: object) -> object:
        return given.strip().lower() if isinstance(given, str) else given

    @property
    def falls_back(self) -> bool:
        return self.profile == "local" if self.allow_local_lease_fallback is None else self.allow_local_lease_fallback


def _unsafe(settings: Settings) -> Iterator[str]:
    if re.match(r"sqlite[^:]*:///[^/]", settings.db, re.IGNORECASE):
        yield "DB is a relative SQLite path, which depends on the current folder. Use PostgreSQL, or an absolute path."
    if settings.allow_local_lease_fallback:
        yield "ALLOW_LOCAL_LEASE_FALLBACK is true, which hides an outage of Redis. Unset it."
    guest = re.match(r"amqps?://(?:guest:guest@)?([^@/]*)(?:/|$)", settings.amqp_url or "")
    if guest and not re.match(r"(localhost|127\.0\.0\.1|\[::1\])(:|$)", guest[1]):
        yield "AMQP_URL logs in to another host with RabbitMQ's default account. Make a user of its own."


def load_settings(**given: object) -> Settings:
    known = Settings.model_fields
    sources = [
        (f"{_FILE}: {{}}", _read_file()),
        (_PREFIX + "{}", {name: os.environ[key] for name in known if os.environ.get(key := _PREFIX + name.upper())}),
        ("{}", {name: value for name, value in given.items() if value is not None}),
    ]
    merged = {name: value for _, found in sources for name, value in found.items()}
    origins = {
        name: label.format(name.upper() if label.startswith(_PREFIX) else name)
        for label, found in sources
        for name in found
    }
    faults = [
        f"{origins[name]}: there is no such setting.{did_you_mean(name, known)}" for name in merged if name not in known
    ]
    try:
        settings = Settings.model_validate(merged)
    except ValidationError as error:
        for fault in error.errors():
            name, *within = map(str, fault["loc"])
            faults.append(": ".join([origins[name], *within, fault["msg"]]))
    if faults:
        raise InputError("The settings are not valid:", faults)
    if settings.profile == "production" and (unsafe := list(_unsafe(settings))):
        raise InputError("The production profile refuses these settings:", unsafe)
    return settings


def _read_file() -> dict[str, Any]:
    if not _FILE.exists():
        return {}
    from surefoot.model.text import decode_text

    try:
        table = tomllib.loads(decode_text(_FILE.read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"{_FILE} cannot be read: {error}") from None
    table = {**table.pop("surefoot"), **table} if isinstance(table.get("surefoot"), dict) else table
    return {key.lower().replace("-", "_").removeprefix(_PREFIX.lower()): value for key, value in table.items()}
