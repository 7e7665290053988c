"""Plumbing that knows nothing of agents: files, text, processes and threads."""
