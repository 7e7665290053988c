"""A small shop on loopback, to try a browser agent on."""
