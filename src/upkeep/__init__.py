"""A test file after its first run: what is whose, what has changed, and how tests join it."""
