"""Scores the tests that a person or a model wrote against mutants, and breeds from them.

Such a test is source and stays source. Real pytest sets it up, and only its body is varied.
"""
