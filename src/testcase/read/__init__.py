"""Source to cases: replies, doctests and existing tests. None of it is ever run."""
