"""One run: its runner, bounds and requests."""
