"""A run, put in the forms that people and services read."""
