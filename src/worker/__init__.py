"""The confined process that imports the subject, and what it says to the supervisor."""
