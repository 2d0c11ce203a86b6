"""A small shipping library, for `make demo`."""
