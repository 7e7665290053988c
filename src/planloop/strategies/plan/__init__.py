"""What the planning strategies share: writing, checking and running a plan."""
