"""One run of a routine."""
