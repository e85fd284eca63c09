"""Reconstructing an image from its gradients."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad


def solve_screened_poisson(
    grad_x: Tensor, grad_y: Tensor, anchor: Tensor, screening_weight: Tensor
) -> Tensor:
    """Return the x that minimises |∇x − (grad_x, grad_y)|² + screening_weight × |x − anchor|².

    Images are (..., H, W). The discrete cosine transform diagonalises this equation.
    """
    grad_x, grad_y = pad(grad_x[..., :-1], (1, 1)), pad(grad_y[..., :-1, :], (0, 0, 1, 1))
    rhs = screening_weight * anchor - grad_x.diff(dim=-1) - grad_y.diff(dim=-2)
    rows, columns = (_CosineTransform(length, anchor.device) for length in anchor.shape[-2:])
    spectrum = rows.transform(columns.transform(rhs).mT)
    spectrum = spectrum / (columns.eigenvalues[:, None] + screening_weight + rows.eigenvalues)
    return columns.invert(rows.invert(spectrum).mT)


class _CosineTransform:
    """The DCT along the last axis, by one real FFT (Makhoul 1980).

    Of n coefficients, k and n − k come out side by side, and `eigenvalues` has those of the 1-D
    Laplacian in the same order.
    """

    def __init__(self, length: int, device: torch.device) -> None:
        index = torch.arange(length, device=device)
        self._order = torch.cat([index[::2], index[1::2].flip(0)])
        self._inverse_order = torch.empty_like(index).scatter_(0, self._order, index)
        half_angle = math.pi / (2 * length) * index[: length // 2 + 1]
        cosine, sine = half_angle.cos(), half_angle.sin()
        self._twiddle_factors = torch.complex(cosine, -sine)
        self.eigenvalues = 4 * torch.stack([sine, cosine], dim=1).flatten().square()

    def transform(self, x: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(x.gather(-1, self._order.expand_as(x))) * self._twiddle_factors
        return torch.view_as_real(spectrum).flatten(-2)

    def invert(self, coefficients: Tensor) -> Tensor:
        spectrum = torch.view_as_complex(torch.unflatten(coefficients.contiguous(), -1, (-1, 2)))
        x: Tensor = torch.fft.irfft(spectrum * self._twiddle_factors.conj(), len(self._order))
        return x.gather(-1, self._inverse_order.expand_as(x))
