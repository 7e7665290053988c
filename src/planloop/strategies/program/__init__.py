"""Programs: what the model writes under `auto`, and how they are checked and run."""
