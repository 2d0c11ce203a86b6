"""Blind edits of a case."""
