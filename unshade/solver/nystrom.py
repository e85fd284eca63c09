"""Nyström factors of the interleaved comparison matrix (§3.2).

Points i and j own the 2×2 block [[same, brighter], [darker, same]] of W, for i relative to j.
That makes W symmetric, so a few of its rows C, which intersect in D, give W ≈ Cᵀ D⁺ C.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Factors:
    """W ≈ Cᵀ `inverse` C, where `even` and `odd` are the (2K, N) halves of C's columns."""

    even: Tensor
    odd: Tensor
    inverse: Tensor
    coverage: Tensor
    """(N,), each point's highest `same` score with a landmark. W is unreliable where it is low."""

    def filter(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return (N, L) `values` summed under the same, darker and brighter scores (Eq. 5)."""
        even, odd = (self.inverse @ (half @ values) for half in (self.even, self.odd))
        return self.even.T @ even, self.odd.T @ even, self.even.T @ odd

    def compute_scores(self, first: Tensor, second: Tensor) -> Tensor:
        """Return (P, 3) approximate same, darker and brighter scores for P pairs of indices."""
        halves = [(self.even, self.even), (self.odd, self.even), (self.even, self.odd)]
        products = [a[:, first] * (self.inverse @ b[:, second]) for a, b in halves]
        return torch.stack([product.sum(0) for product in products], dim=1)


def factorise_comparisons(rows: Tensor, landmarks: Tensor, eigenvalue_threshold: float) -> Factors:
    """Factorise W, given the (K, N, 3) scores of the points `landmarks` against all N points."""
    same, darker, brighter = rows.unbind(2)
    even, odd = torch.cat([same, darker]), torch.cat([brighter, same])
    block = torch.cat([even[:, landmarks], odd[:, landmarks]], dim=1).double()
    inverse = _compute_pseudoinverse((block + block.T) / 2, eigenvalue_threshold)
    return Factors(even, odd, inverse.to(rows.dtype), same.amax(0))


def _compute_pseudoinverse(matrix: Tensor, threshold: float) -> Tensor:
    """Map each eigenvalue λ, of either sign, to λ³ / (λ⁴ + `threshold`⁴).

    Unlike an eigendecomposition, the Cholesky factorisation needs no host synchronisation.
    """
    square = matrix @ matrix
    denominator = square @ square
    denominator.diagonal().add_(threshold**4)
    lower = torch.linalg.cholesky_ex(denominator).L
    partial = torch.linalg.solve_triangular(lower, square @ matrix, upper=False)
    inverse: Tensor = torch.linalg.solve_triangular(lower.T, partial, upper=True)
    return inverse
