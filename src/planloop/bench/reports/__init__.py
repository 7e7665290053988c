"""From results to figures, and from figures to a terminal or a page."""
