"""The spec's clauses, and the check of each."""
