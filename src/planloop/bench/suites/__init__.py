"""Reads suites and arms from files."""
