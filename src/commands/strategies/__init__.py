"""Hypothesis strategies and property tests, generalised from inputs that worked."""
