"""The genetic algorithm, its operators, plateaus and stopping."""
