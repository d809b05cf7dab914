"""From raw sources to one dataset file for each experiment. Internal."""
