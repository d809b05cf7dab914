"""Fill numba's cache with the training and prediction kernels, so that no job waits for it."""

import importlib
import pkgutil

for package in map(importlib.import_module, ("uqflow.learning.kernels", "uqflow.methods.kernels")):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
