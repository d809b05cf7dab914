"""`uqflow compare`: from a user's table to a ranking and usable models. Internal."""
