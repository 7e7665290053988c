"""What is known of each provider: what its word in a model string stands for, and its prices."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Literal

from planloop.core.model import Price
from planloop.util.values import JsonObject


@dataclass(frozen=True)
class Preset:
    #: Its name in `remote`.
    api: str
    base_url: str | None = None
    #: Where the vendor's key is kept. It is never sent to an address in a model string.
    key_variables: tuple[str, ...] = ()
    #: The vendor's name in genai-prices. Only a hosted service has one.
    vendor: str | None = None
    _: KW_ONLY
    #: Where the vendor's own client looks for another address, to which the key then goes.
    url_variable: str | None = None
    #: The name under which a Chat Completions server takes an output cap.
    cap: str = "max_completion_tokens"
    #: What it demands of a past tool call, even one that its model did not make.
    demands: Literal["signature", "reasoning", None] = None


PRESETS = {
    "chat": Preset("chat"),
    "responses": Preset("responses"),
    "openai": Preset(
        "responses",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "openai",
        url_variable="OPENAI_BASE_URL",
    ),
    "anthropic": Preset(
        "anthropic",
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "anthropic",
        url_variable="ANTHROPIC_BASE_URL",
    ),
    "gemini": Preset(
        "chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "google",
        demands="signature",
    ),
    "deepseek": Preset(
        "chat",
        "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",),
        "deepseek",
        cap="max_tokens",
        demands="reasoning",
    ),
    "openrouter": Preset(
        "chat", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), "openrouter"
    ),
    "ollama": Preset(
        "chat",
        "http://127.0.0.1:11434/v1",
        ("OLLAMA_API_KEY",),
        url_variable="OLLAMA_HOST",
        cap="max_tokens",
    ),
}


if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# What vendors add to the input rate for writing to the cache, and for keeping it there an hour.
_WRITE_SURCHARGE, _HOUR_SURCHARGE = 0.25, 0.75
_PRICED_PARAMS = ("service_tier", "speed", "inference_geo")


@dataclass(frozen=True)
class Tokens:
    """A reply's counts. `input` includes the cache's, and `output` includes reasoning."""

    input: int | None = None
    output: int | None = None
    cached: int | None = None
    written: int = 0
    #: The part of `written` that the cache keeps for an hour.
    written_for_an_hour: int = 0


def cost_at(price: Price, tokens: Tokens) -> float | None:
    if tokens.input is None or tokens.output is None:
        return None
    extra = tokens.written * _WRITE_SURCHARGE + tokens.written_for_an_hour * _HOUR_SURCHARGE
    return price.of(tokens.input, tokens.cached or 0, tokens.output) + extra * price.input / 1e6


class Listing:
    """A model's entry in genai-prices. Raises LookupError if it has none.

    Only the data in the installed package is read: nothing is fetched.
    """

    def __init__(self, model: str, vendor: str | None, url: str, params: JsonObject) -> None:
        self._model, self._vendor, self._url = model, vendor, url
        self._options = {name: params[name] for name in _PRICED_PARAMS if name in params}
        fresh = self._calculate(input_tokens=1000, output_tokens=1000)
        cached = self._calculate(input_tokens=1000, cache_read_tokens=1000)
        costs = (fresh.input_price, fresh.output_price, cached.input_price)
        #: The rates for a short prompt.
        self.price = Price(*(float(cost * 1000) for cost in costs))
        self.context_tokens = fresh.model.context_window

    def cost(self, tokens: Tokens) -> float | None:
        if tokens.input is None or tokens.output is None:
            return None
        # A part that is larger than its whole would raise.
        cached = min(tokens.cached or 0, tokens.input)
        written = min(tokens.written, tokens.input - cached)
        found = self._calculate(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            cache_write_1h_tokens=min(tokens.written_for_an_hour, written),
        )
        return float(found.total_price)

    def _calculate(self, **counts: int) -> "PriceCalculation":
        from genai_prices import Usage, calc_price

        usage, options = Usage(**counts), self._options
        if self._vendor:
            return calc_price(usage, self._model, provider_id=self._vendor, price_context=options)
        return calc_price(usage, self._model, provider_api_url=self._url, price_context=options)
