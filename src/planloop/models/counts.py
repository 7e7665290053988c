"""Some servers change a prompt without a word. Their count of its tokens gives that away."""

from collections.abc import Sequence

from planloop.core.messages import Message
from planloop.core.model import ContextFull, Reply, Request, Warn
from planloop.models.replies import ENLARGE_THE_WINDOW
from planloop.util.values import dump

# No server's window is smaller than this, so a shorter prompt was not trimmed.
_LEAST_WINDOW = 1000
# Prose has about four characters a token, and JSON three.
_MOST_CHARACTERS_A_TOKEN = 7
# Models differ, so it is allowed for only where the tools would count more than that.
_TOKENS_A_PICTURE = 700


class CountCheck:
    """One run's.

    Args:
        trims: The server is known to drop whatever does not fit, so any sign of that is believed.
    """

    def __init__(self, warn: Warn, *, trims: bool = False) -> None:
        self._warn, self._trims = warn, trims
        self._last: tuple[Sequence[Message], int] = (), 0

    def check(self, request: Request, reply: Reply) -> None:
        """Raises ContextFull, since a reply to a trimmed prompt must not be acted on."""
        if not (counted := reply.input_tokens):
            return
        if self._was_trimmed(request.messages, counted):
            said = f"The server counted only {counted:,} tokens, so it trimmed the prompt."
            if self._trims or counted >= _LEAST_WINDOW:
                raise ContextFull(f"{said} {ENLARGE_THE_WINDOW}")
            self._warn(f"{said} Or else its counts are wrong. {ENLARGE_THE_WINDOW}")
        elif not reply.message.tool_calls and _too_few_for_tools(request, counted):
            self._warn(
                "The server counted too few tokens to have shown the model its tools: its template "
                "probably has no place for them. Use the protocol text or json, or mark the model "
                "as small."
            )
        self._last = request.messages, counted

    def _was_trimmed(self, messages: Sequence[Message], counted: int) -> bool:
        if counted < _least_tokens(messages) > _LEAST_WINDOW * 1.35:
            return True
        if not self._trims:
            return False
        printed = sum(len("".join(message.content.split())) for message in messages)
        if counted < printed / _MOST_CHARACTERS_A_TOKEN > _LEAST_WINDOW:
            return True
        # A prompt that only adds to the last one must count that much more.
        before, had = self._last
        is_longer = before and list(messages[: len(before)]) == list(before)
        added = _least_tokens(messages[len(before) :])
        return bool(is_longer) and counted < had + added > _LEAST_WINDOW


def _least_tokens(messages: Sequence[Message]) -> float:
    return sum(message.words for message in messages) * 0.9


def _too_few_for_tools(request: Request, counted: int) -> bool:
    if not request.tools or len(request.messages) > 2:  # later, the history would hide the gap
        return False
    text = sum(len(message.content) for message in request.messages)
    tools = sum(len(dump(tool.record)) for tool in request.tools)
    pictures = _TOKENS_A_PICTURE * sum(len(message.images) for message in request.messages)
    # A long prompt's own count is too uncertain to show whether the tools were added to it.
    return counted < min(text / 4, text / 6 + 100) + tools / 12 + pictures * (tools / 6 > pictures)
