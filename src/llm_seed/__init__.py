"""Ask a model; salvage its reply into test cases."""
