"""Help for models of one or two billion parameters. docs/models.md says what it consists of."""
