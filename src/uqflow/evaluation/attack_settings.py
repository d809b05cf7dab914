"""The `attacks` section of an experiment."""

from typing import Annotated

from pydantic import Field

from uqflow.recipe import Count, Settings


class Attacks(Settings):
    images: Count = Field(1000, description="The first images of the test set")
    eps: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        tuple(step / 10 for step in range(11)), min_length=1, description="L-infinity radii"
    )
    pgd_steps: Count = 20
    pgd_draws: Count = Field(20, description="Draws averaged at each step of PGD")
