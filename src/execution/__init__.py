"""Running one case against the subject, inside a confined process."""
