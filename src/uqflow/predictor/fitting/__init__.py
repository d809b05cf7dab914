"""From a table's rows and an entry to a fitted model, fold by fold."""
