"""HybridBNN with its first, its last or all of its layers stochastic."""

from uqflow.summaries.study import study_table

make = study_table
