"""Search the web, and read its pages.

`engines` finds addresses. A page goes through `guard` (may it be asked for?), `http` and `cache`
into `pages`, which reads its text, and `shelf` finds the passages in it that answer a query.
"""

from planloop.toolsets.web.toolset import Web

__all__ = ["Web"]
