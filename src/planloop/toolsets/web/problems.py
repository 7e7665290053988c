"""What can go wrong on the way to a site."""


class WebError(Exception):
    """A page or a search gave no answer. That is never the same as an answer with nothing in it."""
