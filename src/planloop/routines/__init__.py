"""Routines: a run saved as a plan with inputs, and repeated without the model."""

from planloop.routines.routine import Routine

__all__ = ["Routine"]
