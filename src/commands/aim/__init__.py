"""Searches for one thing: a line, a branch, a path or a crash."""
