"""Turns a run's trace into a routine."""
