"""The commands' options, in groups that are declared once."""
