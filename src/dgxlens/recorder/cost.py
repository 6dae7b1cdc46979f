"""An exchange ▶ what it cost, by the operator's prices or else those that genai-prices ships.

It is the upstream that has a price list, and never a model's name: a local server may call its
model anything. The library is large, so it is loaded only for an upstream that may be a provider.
It fetches nothing unless its `UpdatePrices` is started.
"""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from dgxlens.datadir import DataDir
from dgxlens.detect.replies import was_served
from dgxlens.errors import UserError
from dgxlens.records import Exchange, Outcome, Usage
from dgxlens.records.dialogue import Extras
from dgxlens.records.exchange import DEFAULT_UPSTREAM
from dgxlens.records.price import Rates, UpstreamPrices

_BY_PUBLIC_NAME = re.compile(r"https://[\w.-]+\.[a-z]+(?:[:/]|\Z)")
_TIERS = ("service_tier", "speed")  # the settings by which a request chooses another price
_MOST_DOLLARS = 10**6  # more than that for one exchange comes of a server that miscounts


class Pricer:
    def __init__(self, data: Path) -> None:
        self._prices: dict[str, UpstreamPrices] = {}
        with suppress(UserError):
            self._prices = {each.upstream: each for each in DataDir(data).prices.read()}

    def price(self, exchange: Exchange) -> None:
        """Sets its `cost_usd`, or else `unpriced` if someone may bill for it."""
        left_waiting = exchange.outcome is Outcome.ABANDONED and exchange.usage
        if exchange.probe or not (was_served(exchange) or left_waiting):
            return
        given = self._prices.get(exchange.upstream)
        provider = given.provider if given else None
        if not (provider or exchange.deployment):
            provider = _provider_at(exchange.server)
        if exchange.upstream == DEFAULT_UPSTREAM and not (given or provider):
            return
        exchange.unpriced = True
        cost = _cost_of(exchange, given.models if given else {}, provider)
        if cost is not None and cost < _MOST_DOLLARS:
            exchange.cost_usd, exchange.unpriced = cost, False


def _cost_of(exchange: Exchange, models: dict[str, Rates], provider: str | None) -> float | None:
    model, usage = exchange.model or "", exchange.usage or Usage()
    extras = (exchange.reply and exchange.reply.extras) or Extras()
    rates = next((each for name, each in models.items() if fnmatchcase(model, name)), None)
    if rates and not (rates.input or rates.output):
        return 0.0  # free, also where the tokens are not known
    if usage.prompt is None or usage.completion is None:
        return None
    if rates:
        return _at_rates(rates, usage, extras)
    return _as_listed(exchange, provider, usage, extras) if provider and model else None


def _at_rates(rates: Rates, usage: Usage, extras: Extras) -> float:
    cached = usage.cached or 0
    return (
        rates.input * max(0, (usage.prompt or 0) - cached - extras.cache_writes)
        + rates.cache_read * cached
        + rates.cache_write * max(0, extras.cache_writes - extras.cache_writes_1h)
        + rates.cache_write_1h * extras.cache_writes_1h
        + rates.output * (usage.completion or 0)
    ) / 1e6


def _as_listed(exchange: Exchange, provider: str, usage: Usage, extras: Extras) -> float | None:
    import genai_prices

    counts = {
        "input_tokens": usage.prompt,
        "cache_read_tokens": usage.cached,
        "cache_write_tokens": extras.cache_writes,
        "cache_write_1h_tokens": extras.cache_writes_1h,
        "output_tokens": usage.completion,
        "input_audio_tokens": extras.audio_in,
        "output_audio_tokens": extras.audio_out,
        "output_image_tokens": extras.images_out,
        "web_searches": extras.searches,
    }
    settings = exchange.request.settings if exchange.request else {}
    with suppress(LookupError, ValueError):  # no such model, or counts that do not add up
        listed = genai_prices.calc_price(
            genai_prices.Usage(**{name: count for name, count in counts.items() if count}),
            (exchange.model or "").removeprefix("models/"),
            provider_id=provider,
            genai_request_timestamp=exchange.started_at,
            price_context={name: str(settings[name]) for name in _TIERS if name in settings},
        )
        return float(listed.total_price)
    return None


@lru_cache(maxsize=256)
def _provider_at(url: str) -> str | None:
    if _BY_PUBLIC_NAME.match(url):
        from genai_prices.data_snapshot import get_snapshot

        with suppress(LookupError):
            return get_snapshot().find_provider(None, None, url).id
    return None
