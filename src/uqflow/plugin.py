"""What a user's own network method is written with. examples/noisy_inputs.py is a whole one.

Model          subclass it, and write build(), fit(session) and draw(x, samples, noise)
               ood_score(x) is optional
MethodOptions  subclass it as the model's `Options`, with a pydantic field for each setting
Session        what `fit` is given: batch(step), size and noise
Noise          the source of all randomness: normal(*shape), uniform(*shape), mask(keep, *shape)
minimize       minimize(model, session, loss_at) minimises loss_at(step), and stops early
Method         an optional record of the method's label, and of what `compare` should tune
"""

from uqflow.learning.catalog import Method
from uqflow.learning.contract import Model
from uqflow.learning.options import MethodOptions
from uqflow.learning.training.loop import minimize
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Session

__all__ = ["Method", "MethodOptions", "Model", "Noise", "Session", "minimize"]
