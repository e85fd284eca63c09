"""Muon (Jordan et al. 2024): orthogonalised momentum, for layers of any number of dimensions.

torch's own takes only matrices, and always computes in bfloat16, which many processors lack.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from unshade.utils.devices import get_matrix_precision

NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_ITERATIONS = 5
UPDATE_RMS = 0.2  # Adam's typical value, so that the two share a scale of learning rates


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push every singular value of (B, M, N) `matrices` close to 1, by Newton–Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.to(get_matrix_precision(matrices.device))
    for _ in range(NEWTON_SCHULZ_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)


class Muon(torch.optim.Optimizer):
    """Muon with Nesterov momentum. `lr` is a tensor, so that a CUDA graph sees its changes."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: Tensor,
        momentum: float = 0.92,
        weight_decay: float = 0.09,
    ) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is not None:
                    by_shape[parameter.shape].append(parameter)
            for parameters in by_shape.values():
                nesterov = [self._update_momentum(p, group["momentum"]) for p in parameters]
                updates = orthogonalise(torch.stack(nesterov).flatten(2))
                updates *= UPDATE_RMS * max(updates.shape[1:]) ** 0.5
                for parameter, update in zip(parameters, updates, strict=True):
                    decayed = update.reshape_as(parameter).add(
                        parameter, alpha=group["weight_decay"]
                    )
                    parameter.addcmul_(decayed, group["lr"], value=-1)

    def _update_momentum(self, parameter: Tensor, momentum: float) -> Tensor:
        """Update the momentum buffer of `parameter`, and return its Nesterov look-ahead."""
        state, gradient = self.state[parameter], parameter.grad
        assert gradient is not None
        if not state:
            state["momentum_buffer"] = torch.zeros_like(parameter)
        return gradient.lerp(state["momentum_buffer"].lerp_(gradient, 1 - momentum), momentum)
