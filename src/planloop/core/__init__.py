"""What every other part builds on: messages, tools, budget, events, trace and context."""
