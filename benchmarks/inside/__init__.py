"""Scripts that run confined, under a corpus environment's interpreter."""
