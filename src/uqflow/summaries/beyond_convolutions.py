"""HybridBNN and its Gaussian-process form on LeNet-5."""

from uqflow.summaries.study import study_table

make = study_table
