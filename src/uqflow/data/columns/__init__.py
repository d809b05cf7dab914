"""What a table's columns hold, and their encoding for a model."""
