"""What held-out rows decide: the size of sets and intervals, and the model's own scores."""
