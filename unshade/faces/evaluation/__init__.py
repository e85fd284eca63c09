"""The evaluation protocols, with the paper's baselines and some strong simple ones."""

from unshade.faces.evaluation.protocols import (
    PAPER_PROTOCOLS,
    PROTOCOLS,
    Protocol,
    ProtocolNotApplicableError,
    Split,
    get_protocol,
)
from unshade.faces.evaluation.scoring import EvaluationReport, evaluate
from unshade.faces.evaluation.table import format_report

__all__ = [
    "PAPER_PROTOCOLS",
    "PROTOCOLS",
    "EvaluationReport",
    "Protocol",
    "ProtocolNotApplicableError",
    "Split",
    "evaluate",
    "format_report",
    "get_protocol",
]
