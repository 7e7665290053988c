"""Routines: a run saved as a program with inputs, and repeated without the model.

`compile` turns a trace into a file of this `format`. `run` follows it once, and `batch` for each
row. `browser` holds what all of them know about a browser.
"""

from planloop.routines.routine import Routine

__all__ = ["Routine"]
