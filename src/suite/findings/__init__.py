"""Results that look like bugs, and differences between versions."""
