"""Describes what one run left behind, as checks that a test could make."""
