"""The suites that need no file. Each module has `suite()`."""
