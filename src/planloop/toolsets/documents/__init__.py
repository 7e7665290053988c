"""Search and read a folder of documents.

A file goes through `folder` (find it), `formats` (get its text) and `document` (cut it into
passages) into `index`. `ranking` answers a query from there.
"""

from planloop.toolsets.documents.toolset import Documents

__all__ = ["Documents"]
