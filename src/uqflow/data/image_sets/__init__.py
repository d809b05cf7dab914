"""The named image sets: where they come from, and how an experiment splits them."""
