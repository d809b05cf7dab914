"""What is done with a fitted model, through its contract alone. Internal."""
