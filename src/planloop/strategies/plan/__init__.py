"""What the planning strategies share: writing, checking, running and repairing a plan."""
