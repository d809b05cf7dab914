"""Networks for `network.module`."""

from torch import Tensor, nn
from torch.nn import functional

SIDE = 28


class LeNet5(nn.Module):
    """LeNet-5's layers (LeCun et al. 1998) for rows of 28 x 28 pixels.

    As is usual today it has ReLUs, max pooling and a linear output, and starts from He's weights.
    """

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, 5, padding=2)
        self.conv2 = nn.Conv2d(6, 16, 5)
        self.fc1 = nn.Linear(16 * 5 * 5, 120)
        self.fc2 = nn.Linear(120, 84)
        self.output = nn.Linear(84, outputs)
        for layer in (self.conv1, self.conv2, self.fc1, self.fc2):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")

    def forward(self, x: Tensor) -> Tensor:
        h = x.unflatten(1, (1, SIDE, SIDE))
        for convolution in (self.conv1, self.conv2):
            h = functional.max_pool2d(convolution(h), 2).relu()
        h = self.fc1(h.flatten(1)).relu()
        return self.output(self.fc2(h).relu())
