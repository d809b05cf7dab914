"""One uncertainty method a file, behind the contract in `contract.py`."""
