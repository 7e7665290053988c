"""Models: the ways of getting a reply."""

from planloop.models.spec import Model, ModelLike

__all__ = ["Model", "ModelLike"]
