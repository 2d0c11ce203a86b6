"""Real pytest in a confined process, and the supervisor's side of it."""
