"""The vocabulary, with no I/O: messages, tools, results, budgets and the Context interface."""
