"""Decides what a test asserts, and what it must hold still and put back."""
