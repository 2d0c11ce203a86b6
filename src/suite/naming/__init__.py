"""Names each test after its call, its inputs and its outcome."""
