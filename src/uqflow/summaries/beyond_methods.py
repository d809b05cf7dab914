"""Every method on MNIST against notMNIST."""

from uqflow.summaries.study import study_table

make = study_table
