"""A model's folder: writing it, finding it and opening it."""
