from tests.toolsets.web.support import fenced, site  # noqa: F401
