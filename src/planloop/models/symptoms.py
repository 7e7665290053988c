"""What a token count gives away about a server that changed the prompt without saying so."""

from planloop.core.model import Reply, Request, Warn
from planloop.util.values import dump

# No server's window is smaller than this, so a shorter prompt was not trimmed.
_LEAST_TRIMMED_WORDS = 1500


def check_count(request: Request, reply: Reply, warn: Warn) -> None:
    if not reply.input_tokens:
        return
    words = sum(message.words for message in request.messages)
    if words > _LEAST_TRIMMED_WORDS and reply.input_tokens < words * 0.9:
        warn(
            "The server counted fewer tokens than the prompt has words, so it probably trimmed "
            "the prompt. Enlarge its context window (for Ollama, set OLLAMA_CONTEXT_LENGTH), or "
            "give the window's size as Model(context_tokens=...) so that the history is compacted."
        )
    elif not reply.message.tool_calls and _too_few_for_tools(request, reply.input_tokens):
        warn(
            "The server counted too few tokens to have shown the model its tools: its template "
            "probably has no place for them. Use the protocol text or json, or mark the model "
            "as small."
        )


def _too_few_for_tools(request: Request, counted: int) -> bool:
    if not request.tools or len(request.messages) > 2:  # later, the history would hide the gap
        return False
    text = sum(len(message.content) for message in request.messages)
    tools = sum(len(dump(tool.record)) for tool in request.tools)
    # A long prompt's own count is too uncertain to show whether the tools were added to it.
    return counted < min(text / 4, text / 6 + 100) + tools / 12
