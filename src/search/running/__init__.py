"""One population, and how a case is run, weighed and kept in it."""
