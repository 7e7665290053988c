"""The job that makes a project's failing tests pass."""
