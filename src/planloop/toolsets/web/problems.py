"""What can go wrong on the way to a site."""

from planloop.core.results import ErrorKind


class WebError(Exception):
    """A page or a search gave no answer. That is never the same as an answer with nothing in it."""

    def __init__(self, text: str, kind: str = ErrorKind.UNAVAILABLE) -> None:
        super().__init__(text)
        self.kind = kind
