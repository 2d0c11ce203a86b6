"""Confine a process; run one test in it."""
