"""Puts the parts together."""

from planloop.agent.agent import Agent

__all__ = ["Agent"]
