"""Routines: a run saved as a program with inputs, and repeated without the model.

`compile` turns a trace into a file of this `format`. `run` follows it once, and `batch` for each
row. `general` has a model write the program.
"""

from planloop.routines.routine import Routine

__all__ = ["Routine"]
