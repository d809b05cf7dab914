"""Written-out CPU gradients of the CDN's and MNF's layers."""
