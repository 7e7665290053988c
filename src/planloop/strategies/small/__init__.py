"""What a model of a few billion parameters needs. docs/performance.md has what each part gains."""
