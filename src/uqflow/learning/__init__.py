"""What all methods share: their contract and catalog, training, sampling and prediction."""
