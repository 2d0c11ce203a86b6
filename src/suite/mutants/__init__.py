"""Plants faults, and looks for the checks and inputs that notice them."""
