"""An evaluation as a table, a JSON file and a page."""

import json
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path

from unshade.evaluation.metrics import FLOOR_FRACTION, WHDR_THRESHOLD, Scores
from unshade.evaluation.names import METHODS, METRICS
from unshade.evaluation.scoring import CaseResult, summarise_results
from unshade.utils.overwrite import OverwritePolicy
from unshade.utils.tables import Table

REPORT_VERSION = 1
JSON_NAME, HTML_NAME = "report.json", "report.html"
RULES = {
    "colour_space": "linear sRGB; grey is the channel mean, "
    f"floored at {FLOOR_FRACTION:.0%} of its mean",
    "threshold": f"{WHDR_THRESHOLD:.0%}",
    "averaging": "each photo or scene first, then their mean (the median for Detail)",
}
DECIMALS = {"log_rmse": 3, "lmse": 3, "detail": 2, "mpre": 2}
STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2em; color: #222 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .8em; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { text-align: left }
section { display: flex; flex-wrap: wrap; gap: .8em }
figure { margin: 0; width: 320px; font-size: 13px }
"""


def tabulate_scores(summary: dict[str, Scores]) -> Table:
    """Return a table with a row for each method of `summary`."""
    columns = _get_columns(summary)
    return [["Method", *(METRICS[name][0] for name in columns)]] + [
        [METHODS.get(method, method), *(_format_score(scores, name) for name in columns)]
        for method, scores in summary.items()
    ]


def format_protocol(protocol: dict[str, str]) -> list[str]:
    """Return one `Name: value` line for each entry of `protocol`."""
    return [f"{name.replace('_', ' ').capitalize()}: {text}" for name, text in protocol.items()]


def write_report(
    output_directory: Path,
    protocol: dict[str, str],
    results: Sequence[CaseResult],
    policy: OverwritePolicy,
) -> None:
    """Write `report.json`, and `report.html` with its images embedded."""
    summary = summarise_results(results)
    cases = {result.name: result.scores for result in results}
    record = {"version": REPORT_VERSION, "protocol": protocol, "scores": summary, "cases": cases}
    policy.write(output_directory / JSON_NAME, json.dumps(record, indent=1).encode())

    heading, *rows = tabulate_scores(summary)
    legend = [": ".join(METRICS[name]) for name in _get_columns(summary)]
    page = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width">',
        f"<title>unshade evaluation</title><style>{STYLE}</style><h1>Evaluation</h1>",
        f"<ul>{_wrap_in_tags('li', format_protocol(protocol))}</ul>",
        f"<table><tr>{_wrap_in_tags('th', heading)}</tr>",
        *(f"<tr>{_wrap_in_tags('td', row)}</tr>" for row in rows),
        f"</table><p>Lower is better.</p><ul>{_wrap_in_tags('li', legend)}</ul>",
        *(_format_gallery(result) for result in results if result.thumbnails),
    ]
    policy.write(output_directory / HTML_NAME, "\n".join(page).encode(errors="replace"))


def _get_columns(summary: dict[str, Scores]) -> list[str]:
    return [name for name in METRICS if any(name in scores for scores in summary.values())]


def _format_score(scores: Scores, name: str) -> str:
    return f"{scores[name]:.{DECIMALS.get(name, 1)}f}" if name in scores else "–"


def _wrap_in_tags(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _format_gallery(result: CaseResult) -> str:
    figures = []
    for method, jpeg in result.thumbnails.items():
        if method != "flat":
            title, scores = METHODS.get(method, "True albedo"), result.scores.get(method, {})
            caption = ", ".join(
                f"{METRICS[name][0]} {_format_score(scores, name)}" for name in scores
            )
            figures.append(
                f'<figure><img alt="" src="data:image/jpeg;base64,{b64encode(jpeg).decode()}">'
                f"<figcaption><b>{escape(title)}</b><br>{caption}</figcaption></figure>"
            )
    return f"<h2>{escape(result.name)}</h2><section>{''.join(figures)}</section>"
