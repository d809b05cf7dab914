"""The studies beyond the papers, as their test images are turned."""

from uqflow.core.errors import UqflowError
from uqflow.data.settings import ROTATED
from uqflow.papers.tables.beyond import network_names, scale_note
from uqflow.report.figures.rotation import draw_rotation
from uqflow.report.figures.sheet import Sheet, panel_letters
from uqflow.report.results import Results


def beyond_rotation(results: Results) -> Sheet:
    sheet, letters = Sheet(results), panel_letters()
    for experiment in results.experiments:
        if not len(angles := experiment.entries[0].angles):
            raise UqflowError(
                f"{experiment.name} has no rotated images. "
                f"Set experiments.{experiment.name}.dataset.rotations."
            )
        images = experiment.rows[f"{ROTATED}{angles[0]}"]
        sheet.section(f"{experiment.title}: {network_names(experiment)}")
        draw_rotation(sheet, experiment.entries, letters)
        sheet.note(f"{scale_note(experiment)} Each angle turns the first {images:,} test images.")
    return sheet
