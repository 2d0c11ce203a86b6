"""What the module's functions really get when a case runs."""
