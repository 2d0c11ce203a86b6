"""Making values, and the steps that use them."""
