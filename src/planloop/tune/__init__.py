"""Fine-tunes a small model on the runs that passed, and compares it with what it was."""
