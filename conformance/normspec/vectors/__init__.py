"""Cases as files, for backends in any language."""
