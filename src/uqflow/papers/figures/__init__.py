"""One function for each figure, named by its id."""
