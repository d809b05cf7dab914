"""Images as the features of a frozen, pretrained network."""
