"""The style and the panels that figures are made of."""
