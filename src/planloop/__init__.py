"""planloop."""
