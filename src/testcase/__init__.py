"""What a test is; printing it as Python, and parsing it back."""
