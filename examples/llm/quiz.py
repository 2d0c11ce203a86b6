"""A quiz that stores only digests, so that reading it does not give the answers away."""

import hashlib


def digest(answer: str) -> str:
    return hashlib.sha256(answer.lower().encode()).hexdigest()[:12]


def capital_of_france(capital: str, seconds: int = 30) -> int:
    """Points for naming the capital of France."""
    if digest(capital) != "1670f2e42fef":
        return 0
    if seconds < 5:
        return 10
    if seconds > 60:
        return 1
    return 5


def largest_planet(planet: str, hints: int = 0) -> int:
    """Points for naming the largest planet of the solar system."""
    if digest(planet) != "1e9cc37678c0":
        return 0
    if hints > 2:
        return 1
    return 5
