"""Search-based test generation for Python."""
