"""The names of variants, methods and metrics. Importing this does not import torch."""

from typing import Literal

Streams = Literal["local", "spatial", "global"]
"""Table 1's variants of the paper's network. Each adds a stream to the one before."""

BASELINES = {
    "photo": "The photo itself",
    "flat": "Flat grey",
    "bell": "Bell et al.'s prior in this solver",
}
POINT_METHODS = {
    "network": "Network",
    "nystrom": "Nyström approximation",
    "ordering": "Global ordering",
}
STAGES = {
    "unary": "Unary alone",
    "crf": "Unary + prior (CRF)",
    "full": "Unary + prior + shading (IRLS)",
}
METHODS = BASELINES | POINT_METHODS | STAGES | {"outputs": "Given outputs"}

METRICS = {
    "whdr": ("WHDR", "% of the judgements missed, weighted by confidence"),
    "error_rate": ("Error rate", "% of the augmented judgements missed"),
    "misordered": ("Misordered", "% of the pairs judged different that are reversed or tied"),
    "log_rmse": ("log RMSE", "error of log reflectance after the best single gain"),
    "lmse": ("LMSE", "scale-invariant squared error in 20 px windows"),
    "detail": ("Detail", "error of pixel gradients, where a flat result scores 1"),
    "relight": ("Relight", "RGB distance × 100 after swapping shadings and aligning gains"),
    "mpre": ("MPRE", "the paper's mean pixel reconstruction error × 10⁴"),
}
