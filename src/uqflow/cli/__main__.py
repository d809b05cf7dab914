"""`python -m uqflow.cli`, for when the `uqflow` script is not on the PATH."""

from uqflow.cli import main

if __name__ == "__main__":
    main(prog_name="uqflow")
