"""One function for each table, named by its id."""
