"""What a user's own method is written with. These names are public; see docs/python.md."""

from uqflow.learning.catalog import Method
from uqflow.learning.contract import Model
from uqflow.learning.options import MethodOptions
from uqflow.learning.training.loop import minimize
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Session

__all__ = ["Method", "MethodOptions", "Model", "Noise", "Session", "minimize"]
