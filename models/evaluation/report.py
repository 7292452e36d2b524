"""An evaluation as one HTML page that needs no other file and runs no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from siftwell.models.evaluation import charts, tables
from siftwell.models.evaluation.measures import CALIBRATION_BINS
from siftwell.models.evaluation.run import Evaluation

_MOST_CLASSES_IN_MATRIX = 30


def render_report(evaluation: Evaluation) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        evaluation=evaluation,
        figures=evaluation.figures,
        tables=tables,
        charts=charts,
        calibration_bins=CALIBRATION_BINS,
        matrix_fits=len(evaluation.figures.classes) <= _MOST_CLASSES_IN_MATRIX,
    )
