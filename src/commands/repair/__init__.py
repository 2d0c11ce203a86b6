"""Mends failing code: ranks suspicious lines, then tries small edits and a model's ideas."""
