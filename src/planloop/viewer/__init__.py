"""The trace viewer: Python reads traces into steps, and the page in `static/` draws them."""
