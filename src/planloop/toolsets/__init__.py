"""Ready-made toolsets."""

from planloop.toolsets.documents import Documents

__all__ = ["Documents"]
