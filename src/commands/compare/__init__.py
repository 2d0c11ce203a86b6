"""`covsearch compare`: whether a change has altered what callers can see."""
