"""A trained model made fit for use: on raw columns, with conformal sets and warnings."""
