"""Runs a benchmark: each arm on each task, here or on a cluster, into a folder of results."""
