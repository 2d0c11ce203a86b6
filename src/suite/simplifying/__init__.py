"""Makes a case short, with the values that a colleague would have typed."""
