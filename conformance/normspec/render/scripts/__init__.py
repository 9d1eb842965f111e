"""A failure as a script that needs no normspec."""
