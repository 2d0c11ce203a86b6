"""One module's search: load it, search it, and draft its tests."""
