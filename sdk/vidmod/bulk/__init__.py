"""Adding and checking many files: in this process, in several, or on Ray."""
