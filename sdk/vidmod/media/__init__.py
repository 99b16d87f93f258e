"""Getting from a path, bytes or a live source to decoded frames."""
