"""The truth, its error bound, and the comparison with what a backend returned."""
