"""Find and import the target; what can be called, with what."""
