"""The gradient loop, with its randomness, checkpoints and stopping rules."""
