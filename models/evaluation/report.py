"""An evaluation as one HTML page that needs no other file and runs no script."""

import os
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from siftwell.errors import InputError
from siftwell.models.evaluation import charts, tables
from siftwell.models.evaluation.measures import CALIBRATION_BINS
from siftwell.models.evaluation.run import Evaluation

_MOST_CLASSES_IN_MATRIX = 30


def check_report_path(path: Path) -> None:
    """Raises now what would otherwise surface when the work is done."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"{path} cannot hold the report. Name a file that ends in .html.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path.parent} is not a writable folder. Create it, or write elsewhere.")


def write_report(evaluation: Evaluation, path: Path) -> None:
    try:
        # A file's name can hold bytes that are not UTF-8.
        path.write_text(render_report(evaluation), "utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Write elsewhere.") from error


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
