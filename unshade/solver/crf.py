"""Mean-field inference in the fully connected CRF (§3.1)."""

from collections.abc import Callable

from torch import Tensor

MIN_PROBABILITY = 1e-12  # keeps denormal numbers, which are very slow, out of matrix products


def compute_penalties(labels: Tensor, margin: float) -> tuple[Tensor, Tensor, Tensor]:
    """Return μ for same, darker and brighter (Eq. 2), each (L, L), for (L, C) log reflectances.

    The paper's hinges have a `margin` of 0, with which a constant labelling has no cost.
    """
    difference = labels[:, None] - labels
    mean_difference = difference.mean(2)
    darker, brighter = (margin + mean_difference).relu(), (margin - mean_difference).relu()
    return difference.abs().mean(2), darker, brighter


def run_mean_field(unary: Tensor, pairwise: Callable[[Tensor], Tensor], iterations: int) -> Tensor:
    """Return (N, L) marginals. `pairwise` maps marginals to each label's expected pairwise cost."""
    logits = -unary
    marginals = compute_probabilities(logits)
    for _ in range(iterations):
        marginals = compute_probabilities(logits - pairwise(marginals))
    return marginals


def compute_probabilities(logits: Tensor) -> Tensor:
    """Return the softmax of each row of `logits`, at least `MIN_PROBABILITY`."""
    return logits.softmax(1).clamp_(min=MIN_PROBABILITY)
