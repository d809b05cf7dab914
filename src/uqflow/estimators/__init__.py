"""The scikit-learn estimators, `load` and `evaluate`. Import them from `uqflow`."""
