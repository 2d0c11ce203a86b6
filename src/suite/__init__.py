"""Select, shrink, assert, verify, write."""
