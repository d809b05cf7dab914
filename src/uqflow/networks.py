"""Networks for `network.module`."""

from collections.abc import Sequence
from itertools import pairwise, starmap

from torch import Tensor, nn
from torch.nn import functional

from uqflow.learning.layers import mlp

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


class Perceptron(nn.Sequential):
    """The default network as a module, which is how an entry takes it over with `from`."""

    def __init__(self, inputs: int, outputs: int, hidden: Sequence[int], activation: str) -> None:
        between = nn.ReLU() if activation == "relu" else nn.Tanh()
        super().__init__(*mlp((inputs, *hidden, outputs), between))


class ResNet(nn.Sequential):
    """The CIFAR network of He et al. (2016), of 6 `blocks` + 2 layers, for images of any size.

    Its shortcuts project where the width changes. A `stride` of 2 in the first layer saves three
    quarters of the work.
    """

    def __init__(
        self, outputs: int, channels: int = 1, width: int = 16, blocks: int = 3, stride: int = 1
    ) -> None:
        widths = [width, *(width * factor for factor in (1, 2, 4) for _ in range(blocks))]
        super().__init__(
            _normalised(channels, width, 3, stride),
            nn.ReLU(),
            *starmap(_Block, pairwise(widths)),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(widths[-1], outputs),
        )


class _Block(nn.Module):
    """Where it widens, it halves the image."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        stride = width // inputs
        self.first, self.second = (
            _normalised(inputs, width, 3, stride),
            _normalised(width, width, 3),
        )
        self.shortcut = nn.Identity() if stride == 1 else _normalised(inputs, width, 1, stride)

    def forward(self, h: Tensor) -> Tensor:
        return (self.shortcut(h) + self.second(self.first(h).relu())).relu()


def _normalised(inputs: int, width: int, size: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, width, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return nn.Sequential(convolution, nn.BatchNorm2d(width))
