"""Calling a backend, and surviving it."""
