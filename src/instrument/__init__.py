"""Source to probes and goals; what one run observed."""
