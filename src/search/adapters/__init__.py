"""What is particular to a framework or library: how its objects are made, and checked."""
