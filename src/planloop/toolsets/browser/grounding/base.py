"""The judgements that a grounder makes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from planloop.toolsets.browser.elements import Element

#: A longer timer is more often a toast's or a session's than content on its way.
_SHORT_TIMER = 1.0


@dataclass(frozen=True, kw_only=True)
class Activity:
    """What a page is still doing.

    Attributes:
        loading: A document is on its way.
        requests: How many requests for data, scripts or styles are unanswered.
        timers: The delays, in seconds, of the timers set since the last action and yet to fire.
        changing: The page changed, or was animating, during the last frame.
        busy: It shows a spinner, or words such as "Loading".
    """

    loading: bool = False
    requests: int = 0
    timers: Sequence[float] = ()
    changing: bool = False
    busy: bool = False


@dataclass(frozen=True, kw_only=True)
class Reaction:
    """What came of an action that changed nothing visible.

    Attributes:
        requests: How many requests the page sent.
        changes: How often its DOM changed.
    """

    requests: int
    changes: int


class Grounder(ABC):
    """Subclass it and give an instance to `Browser(grounder=...)`. Runs share that instance."""

    @abstractmethod
    def choose(self, words: str, action: str, elements: Sequence[Element]) -> Sequence[Element]:
        """The elements that fit best. The step runs only if there is exactly one.

        Args:
            action: `click`, `type`, `select`, `check`, `upload`, or `point` for one that any
                text will do for, such as a hover or a drag.
            elements: Those that the action can be done to, in page order.
        """

    def shortlist(self, words: str, action: str, elements: Sequence[Element]) -> Sequence[Element]:
        """What the run's model may pick from where `choose` gave no one element, the best first."""
        return ()

    def arrived(self, activity: Activity) -> bool:
        """Whether the page's content has arrived. It is asked each frame until it says so."""
        soon = any(activity.busy or delay <= _SHORT_TIMER for delay in activity.timers)
        return not (activity.loading or activity.requests or activity.changing or soon)

    def worked(self, element: Element, reaction: Reaction) -> bool:
        """Whether a click that changed nothing visible worked. If not, its step fails.

        A failed click may be tried again, so by default it fails only if nothing can have happened.
        """
        acts = element.handled or element.href or element.role not in ("button", "text", "img")
        return bool(acts or element.kind == "reset" or reaction.requests or reaction.changes)
