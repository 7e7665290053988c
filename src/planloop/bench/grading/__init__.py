"""Graders: from a run to its verdict, and from a failure to its kind."""
