import pytest
import torch
from sklearn.linear_model import orthogonal_mp
from torch.nn.functional import normalize

from unshade.faces.sparse import fit_ksvd, solve_omp


def create_sparse_codes(count, size, sparsity):
    support = torch.rand(count, size).argsort(1) < sparsity
    return (support * (1 + torch.rand(count, size)) * torch.randn(count, size).sign()).double()


@pytest.mark.parametrize(("size", "sparsity"), [(12, 1), (12, 12), (38, 20), (90, 7)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 1e-3)])
def test_omp_agrees_with_scikit_learn(size, sparsity, dtype, tolerance, device):
    atoms, signals = normalize(torch.randn(size, 50).double()), torch.randn(30, 50).double()
    expected = orthogonal_mp(atoms.T.numpy(), signals.T.numpy(), n_nonzero_coefs=sparsity).T
    atoms, signals = atoms.to(device, dtype), signals.to(device, dtype)
    codes = solve_omp(atoms @ atoms.T, signals @ atoms.T, sparsity)
    assert codes.cpu().numpy() == pytest.approx(expected, abs=tolerance)


def test_omp_accepts_batched_unnormalised_dictionaries():
    lengths = 10 ** (4 * torch.rand(9, 20, 1).double() - 2)
    units, signals = normalize(torch.randn(9, 20, 30).double(), dim=2), torch.randn(9, 30).double()
    atoms = units * lengths
    codes = solve_omp(atoms @ atoms.mT, (atoms @ signals[..., None])[..., 0], 5) * lengths[..., 0]
    for code, unit_atoms, signal in zip(codes, units, signals, strict=True):
        expected = orthogonal_mp(unit_atoms.T.numpy(), signal.numpy(), n_nonzero_coefs=5)
        assert code.numpy() == pytest.approx(expected)


def test_omp_stops_at_exact_fit_with_repeated_and_zero_atoms():
    atoms = torch.randn(6, 10)
    atoms[4], atoms[5] = atoms[0], 0
    signals = torch.stack([3 * atoms[0], atoms[5], atoms[1] - atoms[2]])
    codes = solve_omp(atoms @ atoms.T, signals @ atoms.T, 6)
    assert (codes != 0).sum(1)[:2].tolist() == [1, 0]
    torch.testing.assert_close(codes @ atoms, signals, atol=1e-4, rtol=0)


def test_ksvd_finds_planted_atoms():
    planted = normalize(torch.randn(8, 30).double())
    signals = create_sparse_codes(300, 8, 2) @ planted
    atoms, codes = fit_ksvd(signals, 8, 2)
    assert (planted @ atoms.T).abs().amax(1).median() > 0.99
    assert (codes != 0).sum(1).max() <= 2
    assert (codes @ atoms - signals).norm() < 0.25 * signals.norm()
