"""Whether a case's values are ordinary, and whether its crash is a fault."""
