"""What a call costs, and the most that it could."""

import json
import re
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING

import genai_prices
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice

from surefoot import Usage
from surefoot.ai.draft import Tokens
from surefoot.ai.endpoint import Endpoint
from surefoot.ai.question import instructed
from surefoot.ai.reply import Json

if TYPE_CHECKING:
    from surefoot.model.settings import Settings

# Text that a provider adds and bills. A chat template may bring a system prompt of its own.
TEMPLATE_TOKENS = 100
# The instructions for tools are longer: Anthropic's published figures reach 530.
TOOL_PROMPT_TOKENS = 1_000
SCHEMA_PROMPT_TOKENS = 300


def most_input_tokens(request: Json) -> int:
    """An upper bound on a request's input tokens.

    In any tokenizer a token covers at least one byte. The JSON around each message is longer than its role markers.
    """
    most = TEMPLATE_TOKENS + len(json.dumps(instructed(request), ensure_ascii=False).encode(errors="replace"))
    for part, added in (("tools", TOOL_PROMPT_TOKENS), ("schema", SCHEMA_PROMPT_TOKENS), ("options", 0)):
        if part in request:
            most += added + len(json.dumps(request[part]))
    return most


@dataclass(frozen=True, slots=True)
class Tariff:
    """The prices for one request. `source` is None for a model that has none."""

    model: str
    request: Json
    source: ModelInfo | ModelPrice | None

    @classmethod
    def of(cls, settings: "Settings", endpoint: Endpoint, request: Json) -> "Tariff":
        return cls(endpoint.model, request, _override(settings, endpoint.model) or _listed(endpoint))

    def worst(self) -> Usage:
        most = Tokens(most_input_tokens(self.request), self.request["max_tokens"])
        return self.worst_of(most, may_cache_for_an_hour='"ttl": "1h"' in json.dumps(self.request))

    def worst_of(self, most: Tokens, *, may_cache_for_an_hour: bool) -> Usage:
        """The dearest bill for a call that uses no more than `most`."""
        # Writing to a provider's cache costs more than plain input. Some providers cache without being asked, but the
        # dearer one-hour cache is used only on request.
        sent = most.input_tokens or 0
        written = replace(most, cache_write_tokens=sent, cache_write_1h_tokens=sent if may_cache_for_an_hour else 0)
        cases = [most, replace(most, cache_read_tokens=sent), written]
        # Some prices follow the time of day, and a call may wait long for its budget.
        now = datetime.now(UTC)
        prices = {repr(price): price for hours in range(25) if (price := self._at(now + timedelta(hours=hours)))}
        cost = max((_cost(price, tokens) for price in prices.values() for tokens in cases), default=None)
        return Usage(self.model, sent, most.output_tokens, cost)

    def usage(self, tokens: Tokens, sent_at: datetime) -> Usage:
        price = self._at(sent_at)
        is_known = tokens.input_tokens is not None and tokens.output_tokens is not None
        cost = _cost(price, tokens) if price and is_known else None
        return Usage(self.model, tokens.input_tokens, tokens.output_tokens, cost)

    def _at(self, moment: datetime) -> ModelPrice | None:
        if not isinstance(self.source, ModelInfo):
            return self.source
        # An option such as `service_tier` selects other prices.
        chosen = {name: value for name, value in self.request.get("options", {}).items() if isinstance(value, str)}
        return self.source.get_prices(moment, chosen)


def _cost(price: ModelPrice, tokens: Tokens) -> float:
    return float(price.calc_price(genai_prices.Usage(**asdict(tokens.consistent())))["total_price"])


def context_window(endpoint: Endpoint) -> int | None:
    """The most tokens that the model can read at once, if the price list says."""
    return listed.context_window if (listed := _listed(endpoint)) else None


def _override(settings: "Settings", model: str) -> ModelPrice | None:
    given = {name.lower(): price for name, price in settings.prices.items()}.get(model.lower())
    if given is None:
        return None
    rates = given.model_dump(exclude_none=True)
    return ModelPrice(**{f"{name}_mtok": Decimal(str(rate)) for name, rate in rates.items()})


def _listed(endpoint: Endpoint) -> ModelInfo | None:
    """Look the model up in its provider's price list. An unknown endpoint is priced as the model's maker."""
    listing = get_snapshot()
    try:
        provider = listing.find_provider(None, None, endpoint.url)
    except LookupError:
        # A tag, as in "deepseek-r1:7b", marks a model served by Ollama, which the maker's prices do not fit.
        if ":" in endpoint.model:
            return None
        provider = None
    # The list does not tell the maker of OpenAI's embedding models from their names.
    maker = "openai" if re.match(r"text-embedding-(3|ada)-", endpoint.model) else None
    try:
        return listing.find_provider_model(endpoint.model, provider, maker, None)[1]
    except LookupError:
        return None
