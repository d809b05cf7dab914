"""What every method shares while it is fitted. Internal."""
