"""Reports as tables, badges and differences, and cases as scripts."""
