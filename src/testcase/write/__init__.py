"""Drafts to source: one test, and the file around it."""
