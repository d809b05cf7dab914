"""From raw sources and users' files to one dataset file for each experiment."""
