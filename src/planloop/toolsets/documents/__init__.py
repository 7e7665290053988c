"""Search and read a folder of documents.

A file goes through `folder` (find it), `formats` (get its text), `passages` (cut it up) and `terms`
(fold its words) into `index`, which `database` keeps. `ranking` answers a query from there.
"""

from planloop.toolsets.documents.toolset import Documents

__all__ = ["Documents"]
