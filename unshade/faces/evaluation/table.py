"""A report as text."""

from unshade.faces.evaluation.scoring import INPUTS, EvaluationReport
from unshade.utils import tables

HEADINGS = {
    "subject": "Subject %",
    "pose": "Pose %",
    "light": "Light %",
    "light_degrees": "Light error °",
}


def format_report(title: str, report: EvaluationReport) -> str:
    """Return the report as Markdown. Each cell is raw / contrast-normalised."""
    metrics = [metric for metric in HEADINGS if metric in report.scores["CDL"]["raw"]]
    rows = [["Raw / normalised", *(HEADINGS[metric] for metric in metrics)]]
    for method, inputs in report.scores.items():
        cells = [
            " / ".join(f"{inputs[kind][metric]:5.1f}" for kind in INPUTS)
            if metric in inputs["raw"]
            else ""
            for metric in metrics
        ]
        rows.append([method, *cells])
    lines = [f"{title} ({report.probes:,} probes)", "", tables.format_markdown(rows)]
    if report.composition:
        errors = ", ".join(f"{name} {error:.3f}" for name, error in report.composition.items())
        lines += ["", f"Distance to the real frontal image: {errors}"]
    return "\n".join(lines) + "\n"
