"""Edits that a traced run suggests."""
