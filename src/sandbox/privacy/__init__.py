"""Which of a project's files and values are private, and what confined code gets instead.

This runs in the supervisor. The real values never leave it.
"""
