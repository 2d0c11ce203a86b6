"""Takes in the cases that come from outside the search."""
