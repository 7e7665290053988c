"""What the word before a model string's colon stands for. No model is named here."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal


@dataclass(frozen=True)
class Preset:
    #: Its name in `remote`.
    api: str
    base_url: str | None = None
    #: Where the vendor's key is kept. It is sent only to `base_url`.
    key_variables: tuple[str, ...] = ()
    #: The vendor's name in genai-prices. Only a hosted service has one.
    vendor: str | None = None
    _: KW_ONLY
    #: The name under which a Chat Completions server takes an output cap.
    cap: str = "max_completion_tokens"
    #: What it demands of a past tool call, even one that its model did not make.
    demands: Literal["signature", "reasoning", None] = None


PRESETS = {
    "chat": Preset("chat"),
    "responses": Preset("responses"),
    "openai": Preset("responses", "https://api.openai.com/v1", ("OPENAI_API_KEY",), "openai"),
    "anthropic": Preset(
        "anthropic", "https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",), "anthropic"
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
    "ollama": Preset("chat", "http://127.0.0.1:11434/v1", ("OLLAMA_API_KEY",), cap="max_tokens"),
}
