"""The runs of a routine for many rows."""
