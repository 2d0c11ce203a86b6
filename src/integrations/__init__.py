"""Front doors for the users of other tools."""
