import pytest
import torch
from scipy.ndimage import gaussian_filter
from torch.nn.functional import cosine_similarity, normalize

from unshade.faces.coding import SparseCoder
from unshade.faces.features import apply_gaussian_blur, compute_whitening_matrix
from unshade.faces.imputation import impute_missing_cells
from unshade.faces.learning import learn_model
from unshade.faces.trilinear import MODES, TrilinearModel


def create_planted_model(counts, dimensions, sparsity, pixels=200):
    codes = [
        (0.5 + torch.rand(count, size)) * (torch.rand(count, size).argsort(1) < max_nonzeros)
        for count, size, max_nonzeros in zip(counts, dimensions, sparsity, strict=True)
    ]
    return TrilinearModel(torch.randn(*dimensions, pixels), codes)


def render_all_images(model):
    return torch.einsum("si,pj,lk,ijkn->spln", *model.codes, model.base)


@pytest.mark.parametrize("dimensions", [(10, 4, 6), (10, 1, 6), (10, 4, 1)])
@pytest.mark.parametrize("sparsity", [(3, 2, 2), None])
def test_coding_recovers_planted_codes(dimensions, sparsity, device):
    model = create_planted_model((70, 70, 70), dimensions, (3, 2, 2))
    model = TrilinearModel(model.base.to(device), [codes.to(device) for codes in model.codes])
    images = model.render(model.codes)
    actual = SparseCoder(model, sparsity, ridge=0)(images)
    for mode in MODES:
        assert cosine_similarity(actual[mode], model.codes[mode]).abs().min() > 0.9999
        assert sparsity is None or (actual[mode] != 0).sum(1).max() <= sparsity[mode]
    assert (model.render(actual) - images).norm() < 1e-3 * images.norm()


@pytest.mark.parametrize("dimensions", [(5, 3, 4), (1, 3, 4), (5, 1, 1)])
def test_coder_subject_code_equals_ridge_solution(dimensions):
    model, images = create_planted_model((5, 3, 4), dimensions, dimensions), torch.randn(4, 200)
    for image, subject, pose, light in zip(
        images, *SparseCoder(model, None, 0.3)(images), strict=True
    ):
        atoms = torch.einsum("j,k,ijkn->in", pose, light, model.base)
        gram = atoms @ atoms.T
        expected = torch.linalg.solve(
            gram + 0.3 * gram.diag().mean() * torch.eye(len(gram)), atoms @ image
        )
        torch.testing.assert_close(subject, expected, atol=1e-5, rtol=1e-3)


def test_learn_model_fits_low_rank_set_with_sparse_codes():
    images = render_all_images(create_planted_model((20, 4, 12), (5, 4, 3), (1, 4, 3)))
    model = learn_model(images, (5, 4, 3), (1, 2, 3))
    assert model.base.shape == (5, 4, 3, 200)
    assert [int((codes != 0).sum(1).max()) for codes in model.codes] == [1, 1, 3]
    assert (render_all_images(model) - images).norm() < 1e-3 * images.norm()


@pytest.mark.parametrize("mode", MODES)
def test_marginalise_keeps_one_label_or_stacks_all(mode):
    model = create_planted_model((4, 3, 5), (3, 2, 4), (3, 2, 4), pixels=7)
    images = render_all_images(model)
    kept = render_all_images(model.marginalise(mode, keep=2))
    stacked = render_all_images(model.marginalise(mode))
    torch.testing.assert_close(kept, images.narrow(mode, 2, 1), atol=1e-4, rtol=0)
    torch.testing.assert_close(stacked, torch.cat(images.split(1, mode), 3), atol=1e-4, rtol=0)


def test_imputation_predicts_missing_lights_and_pose():
    model = create_planted_model((12, 3, 9), (3, 3, 3), (2, 1, 2))
    truth = render_all_images(TrilinearModel(10 * torch.rand_like(model.base) ** 4, model.codes))
    present = torch.rand(12, 3, 9) > 0.1
    present[4, 1] = False
    images = truth * present[..., None]
    impute_missing_cells(images, present)
    assert torch.equal(images[present], truth[present])
    error, mean_error = (images - truth).norm(dim=3), (truth.mean(0) - truth).norm(dim=3)
    assert error[~present].mean() < 0.15 * mean_error[~present].mean()
    assert error[4, 1].mean() < 0.15 * mean_error[4, 1].mean()


def test_blur_agrees_with_scipy():
    image = torch.rand(20, 15).numpy()
    inside = gaussian_filter(image * 0 + 1, 1.5, mode="constant")
    expected = gaussian_filter(image, 1.5, mode="constant") / inside
    assert apply_gaussian_blur(torch.from_numpy(image), 1.5).numpy() == pytest.approx(
        expected, abs=1e-5
    )


def test_whitening_leaves_no_correlation():
    deviations = torch.randn(500, 8) @ torch.randn(8, 8)
    columns = normalize((deviations @ compute_whitening_matrix(deviations, 0)).T)
    torch.testing.assert_close(columns @ columns.T, torch.eye(8), atol=1e-2, rtol=0)
