"""An evaluation as one self-contained HTML page."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import jinja2

from cag_runtime.files import replacing
from cag_runtime.model.schema import require
from cag_runtime.times import format_duration
from cag_runtime.writers.destinations import check_destinations
from cag_training.evaluation.figures import Plot
from cag_training.evaluation.table import entries_of, label, measures_of
from cag_training.evaluation.verdicts import figure

PAPER_LABELS = {
    "mean_error_w": "Mean error (W)",
    "sd_error_w": "Standard-deviation error (W)",
    "fidelity_rmse_w": "Fidelity RMSE (W)",
    "period_error": "Period error (steps)",
    "feature_fid": "Feature FID",
    "diversity_rmse_w": "Diversity RMSE (W)",
    "cluster_coverage": "Cluster coverage",
    "cluster_js": "Cluster JS divergence",
}


def check_target(path: Path, inputs: Collection[Path]) -> None:
    require(path.suffix.lower() in (".html", ".htm"), f"the report {path} must end in .html")
    check_destinations([path], [], inputs)


def write_report(path: Path, result: dict[str, Any], plots: dict[str, list[Plot]]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"figure": figure, "duration": format_duration, "label": label}
    page = environment.get_template("report.html").render(
        result,
        entries=entries_of(result),
        plots=plots,
        measures=measures_of(result),
        paper_labels=PAPER_LABELS,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
