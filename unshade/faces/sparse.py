"""Sparse coding by orthogonal matching pursuit (OMP), and dictionary learning by K-SVD."""

import torch
from torch import Tensor

KSVD_ITERATION_COUNT = 10


def solve_omp(gram: Tensor, correlations: Tensor, sparsity: int) -> Tensor:
    """Return codes (N, d) with at most `sparsity` non-zeros, from inner products alone.

    `gram` holds the atoms' inner products, (d, d) or one matrix per signal (N, d, d), and
    `correlations` (N, d) each signal's inner products with the atoms. Atoms need not have unit
    norm: they are chosen by normalised correlation. Selection stops at an exact fit.
    """
    signal_count, atom_count = correlations.shape
    step_count = min(sparsity, atom_count)
    gram = gram.expand(signal_count, atom_count, atom_count)
    limits = torch.finfo(gram.dtype)
    tolerance = atom_count * limits.eps
    squared_norms = gram.diagonal(dim1=1, dim2=2)
    inverse_norms = squared_norms.clamp_min(limits.tiny).rsqrt()
    negligible = tolerance * (correlations * inverse_norms).abs().amax(1, keepdim=True)

    # Gram–Schmidt on the chosen atoms. `basis` holds each new direction's inner product with every
    # atom, and `projections` with the signal, so no step has to solve a system.
    basis = gram.new_zeros(signal_count, step_count, atom_count)
    projections = gram.new_zeros(signal_count, step_count)
    support = torch.zeros_like(projections, dtype=torch.long)
    signals = torch.arange(signal_count, device=gram.device)
    residual = correlations
    for step in range(step_count):
        max_correlation, atom = (residual * inverse_norms).abs().max(1, keepdim=True)
        previous_basis = basis[:, :step]
        overlap = (previous_basis * previous_basis[signals, :, atom[:, 0], None]).sum(1)
        direction = gram[signals, atom[:, 0]] - overlap
        squared_length = direction.gather(1, atom)
        is_independent = (max_correlation > negligible) & (
            squared_length > tolerance * squared_norms.gather(1, atom)
        )
        scale = torch.where(is_independent, squared_length.rsqrt(), 0)
        direction = direction * scale
        projection = residual.gather(1, atom) * scale
        residual = residual - projection * direction
        basis[:, step] = direction
        projections[:, step] = projection[:, 0]
        support[:, step] = atom[:, 0]

    factor = basis.gather(2, support[:, None].expand(-1, step_count, -1))
    pivots = factor.diagonal(dim1=1, dim2=2)
    pivots.masked_fill_(pivots == 0, 1)  # the steps that took no atom
    weights = torch.linalg.solve_triangular(factor, projections[..., None], upper=True)
    return torch.zeros_like(correlations).scatter_add_(1, support, weights[..., 0])


def fit_ksvd(signals: Tensor, size: int, sparsity: int) -> tuple[Tensor, Tensor]:
    """Factorise `signals` (N, n) into unit atoms (size, n) and sparse codes (N, size).

    The atoms start as signals, so with as many atoms as signals the codes are one-hot, which
    recognises far better than the equally exact fit that a random start finds.
    """
    atoms = torch.nn.functional.normalize(signals[_select_pivots(signals, size)], dim=1)
    if size == len(signals):
        return atoms, signals.norm(dim=1).diag()
    for _ in range(KSVD_ITERATION_COUNT):
        codes = solve_omp(atoms @ atoms.T, signals @ atoms.T, sparsity)
        residual = signals - codes @ atoms
        for atom in range(size):
            signal_indices = codes[:, atom].nonzero()[:, 0]
            if len(signal_indices) == 0:
                continue
            atom_residual = (
                residual[signal_indices] + codes[signal_indices, atom, None] * atoms[atom]
            )
            direction = torch.linalg.svd(atom_residual, full_matrices=False).Vh[0]
            atoms[atom] = direction if direction @ atoms[atom] >= 0 else -direction
            codes[signal_indices, atom] = atom_residual @ atoms[atom]
            residual[signal_indices] = (
                atom_residual - codes[signal_indices, atom, None] * atoms[atom]
            )
    return atoms, codes


def _select_pivots(signals: Tensor, pivot_count: int) -> Tensor:
    """Return the sorted indices of `pivot_count` signals, by pivoted Gram–Schmidt."""
    is_selected = torch.zeros(len(signals), dtype=torch.bool, device=signals.device)
    for _ in range(pivot_count):
        index = signals.norm(dim=1).masked_fill(is_selected, -1).argmax()
        is_selected[index] = True
        direction = torch.nn.functional.normalize(signals[index], dim=0)
        signals = signals - torch.outer(signals @ direction, direction)
    return is_selected.nonzero()[:, 0]
