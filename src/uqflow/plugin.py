"""What a user's own method is written with. These names are public; see docs/python.md."""

from uqflow.methods.contract import Model
from uqflow.methods.options import MethodOptions
from uqflow.training.loop import minimize
from uqflow.training.noise import Noise
from uqflow.training.session import Session

__all__ = ["MethodOptions", "Model", "Noise", "Session", "minimize"]
