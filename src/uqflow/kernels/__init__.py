"""Training steps for the CPU with their gradients written out. Each has a twin in plain torch."""
