"""Suites of tasks: built in, published by others, or read from a user's file."""
