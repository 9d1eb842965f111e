"""Repeating one failure: here, or in a script that needs no normspec."""
