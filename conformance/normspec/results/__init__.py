"""Reports: their format, storage and summary."""
