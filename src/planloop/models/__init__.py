"""Models: the ways of getting a reply.

A provider is one file: `chat`, `responses` and `anthropic` over HTTP, and `local`, `function` and
`human`. A vendor that speaks one of those APIs is only an entry in `presets`. A new HTTP API is an
`Api` with its `Reader`, listed in `remote`; any other is a `Backend`, listed in `spec`.
"""

from planloop.models.spec import Model, ModelLike

__all__ = ["Model", "ModelLike"]
