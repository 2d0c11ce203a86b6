"""Decides which tests a suite has."""
