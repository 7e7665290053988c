"""UI tests: an agent works a page, and the page's own events give the verdict."""
