"""Turns real functions into tasks that are checked by running them, and scores solutions."""
