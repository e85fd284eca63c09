"""Algorithm 2: find an image's subject, pose and light codes by alternating sparse solves.

With two codes fixed, the third's normal equations are contractions of the base's Gram tensor. So
no solve reads pixels, and a batch of images costs two matrix products per iteration.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from unshade.faces.sparse import solve_omp
from unshade.faces.trilinear import LIGHT, MODES, POSE, SUBJECT, Codes, TrilinearModel

ALTERNATION_COUNT = 10
BATCH_ELEMENT_COUNT = 2**19  # in one batch's normal equations, so that they stay in cache
MIN_BATCH_SIZE = 64
MIN_RIDGE = 1e-5  # keeps float32 solves definite when atoms repeat


class SparseCoder:
    """Encodes images over one model.

    Args:
        model: The base dictionary and the training labels' codes.
        sparsity: The maximum number of non-zeros in each of the three codes; None for no limit.
        ridge: Each solve's regularisation, as a multiple of its mean Gram diagonal.
    """

    def __init__(self, model: TrilinearModel, sparsity: Sequence[int] | None, ridge: float) -> None:
        self.model = model
        self._sparsity = sparsity or model.base.shape[:3]
        self._ridge = max(ridge, MIN_RIDGE)
        self._packings = [
            _SymmetricPacking(size, model.base.device) for size in model.base.shape[:3]
        ]
        self._gram = self._compute_packed_gram()

    def __call__(self, images: Tensor) -> Codes:
        """Return the codes of `images` (N, pixels). Pose and light codes have unit norm."""
        size = max(MIN_BATCH_SIZE, BATCH_ELEMENT_COUNT // max(self.model.base.shape[:3]) ** 2)
        batches = [self._encode_batch(batch) for batch in images.split(size)]
        return [torch.cat(codes) for codes in zip(*batches, strict=True)]

    def _encode_batch(self, images: Tensor) -> Codes:
        base, packings = self.model.base, self._packings
        projections = (images @ base.flatten(0, 2).T).unflatten(1, (len(base), -1))

        def solve_subject() -> Tensor:
            weights = _compute_outer_product(
                packings[POSE].compute_products(pose), packings[LIGHT].compute_products(light)
            )
            correlations = (projections * _compute_outer_product(pose, light)[:, None]).sum(2)
            return self._solve_code(SUBJECT, weights @ self._gram.T, correlations)

        # Initialising with the mean codes reaches fewer local minima than random initialisation.
        pose, light = (
            normalize(label_codes.mean(0), dim=0).expand(len(images), -1)
            for label_codes in self.model.codes[POSE:]
        )
        subject = solve_subject()
        for _ in range(ALTERNATION_COUNT):
            # With the subject fixed, the problem is bilinear: (N, pose, light).
            subject = normalize(subject)
            gram = (packings[SUBJECT].compute_products(subject) @ self._gram).unflatten(
                1, (len(packings[POSE]), -1)
            )
            bilinear_projections = (
                (projections * subject[..., None]).sum(1).unflatten(1, base.shape[1:3])
            )
            light = self._update_code(LIGHT, light, gram, bilinear_projections, POSE, pose)
            pose = self._update_code(POSE, pose, gram.mT, bilinear_projections.mT, LIGHT, light)
            subject = solve_subject()
        return [subject, pose, light]

    def _update_code(
        self, mode: int, code: Tensor, gram: Tensor, projections: Tensor, other: int, fixed: Tensor
    ) -> Tensor:
        """A unit code for `mode`, with the `other` mode, which is on axis 1, held at `fixed`."""
        if code.shape[1] == 1:
            return code
        gram = (gram * self._packings[other].compute_products(fixed)[..., None]).sum(1)
        return normalize(self._solve_code(mode, gram, (projections * fixed[..., None]).sum(1)))

    def _solve_code(self, mode: int, packed_gram: Tensor, correlations: Tensor) -> Tensor:
        gram = self._packings[mode].unpack(packed_gram)
        diagonal = gram.diagonal(dim1=1, dim2=2)
        diagonal += self._ridge * diagonal.mean(1, keepdim=True) + torch.finfo(gram.dtype).tiny
        if self._sparsity[mode] < correlations.shape[1]:
            return solve_omp(gram, correlations, self._sparsity[mode])
        factor = torch.linalg.cholesky_ex(gram).L
        return torch.cholesky_solve(correlations[..., None], factor)[..., 0]

    def _compute_packed_gram(self) -> Tensor:
        """The atoms' inner products, symmetrised: (subject pairs, pose pairs × light pairs)."""
        base = self.model.base
        subjects, poses, lights = (self._packings[mode] for mode in MODES)
        gram = base.new_empty(len(subjects), len(poses) * len(lights))
        for first, rows in enumerate(gram.split(list(range(len(base), 0, -1)))):
            block = torch.einsum("ijkn,lmn->ijlkm", base[first:], base[first])
            rows.copy_(poses.pack(lights.pack(block).movedim(3, 1)).mT.flatten(1))
        return gram


class _SymmetricPacking:
    """The index pairs i ≤ j of one mode. Keeping only these halves the Gram tensor per mode."""

    def __init__(self, size: int, device: torch.device) -> None:
        self._first, self._second = torch.triu_indices(size, size, device=device)
        self._multiplicity = 1 + (self._first != self._second)
        self._packed_index = self._first.new_empty(size, size)
        order = torch.arange(len(self), device=device)
        self._packed_index[self._first, self._second] = self._packed_index[
            self._second, self._first
        ] = order

    def __len__(self) -> int:
        return len(self._first)

    def compute_products(self, codes: Tensor) -> Tensor:
        """Weights (N, pairs) such that `weights · pack(M)` is `codeᵀ M code`."""
        first, second = codes.index_select(1, self._first), codes.index_select(1, self._second)
        return first.mul(second).mul(self._multiplicity)

    def pack(self, matrices: Tensor) -> Tensor:
        return (matrices + matrices.mT)[..., self._first, self._second] / 2

    def unpack(self, packed: Tensor) -> Tensor:
        return packed.index_select(1, self._packed_index.flatten()).view(
            -1, *self._packed_index.shape
        )


def _compute_outer_product(first: Tensor, second: Tensor) -> Tensor:
    return (first[:, :, None] * second[:, None]).flatten(1)
