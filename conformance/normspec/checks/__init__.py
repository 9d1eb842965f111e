"""One check for each clause of the spec."""
