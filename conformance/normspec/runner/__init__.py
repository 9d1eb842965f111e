"""Running the checks, in this process or in workers, and gathering a report."""
