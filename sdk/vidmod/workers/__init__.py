"""Adding or checking many files, in this process, in worker processes or on Ray."""
