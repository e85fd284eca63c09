from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from torch.nn.functional import normalize

from benchmarks.faces import read_yale
from unshade.faces import FaceSet, train
from unshade.faces.analysis import estimate_labels
from unshade.faces.evaluation import PAPER_PROTOCOLS, PROTOCOLS, evaluate
from unshade.faces.evaluation.baselines import BASELINES, RecognitionTask, predict_crc, predict_lda
from unshade.faces.evaluation.compositions import compose_frontal_images, compute_distances
from unshade.faces.evaluation.split_data import SplitData
from unshade.faces.lighting import compute_angular_distance
from unshade.faces.synthetic import render_faces


def create_task(grid, probes, gallery=None):
    subjects = torch.arange(len(grid)).repeat_interleave(grid[0, ..., 0].numel())
    sizes = list(grid.shape[:3])
    return RecognitionTask(grid, grid.flatten(0, 2), subjects, gallery, probes, sizes, sizes)


@pytest.mark.parametrize("name", BASELINES)
def test_baselines_label_noisy_training_images(name, device):
    grid = normalize(torch.randn(5, 1, 1, 300) + torch.randn(5, 2, 3, 300), dim=3).to(device)
    probes = grid.flatten(0, 2) + 0.01 * torch.randn(30, 300).to(device)
    cells = torch.cartesian_prod(*map(torch.arange, (5, 2, 3))).T.tolist()
    guesses = [guess.tolist() for guess in BASELINES[name](create_task(grid, probes))]
    assert guesses in (cells, cells[:1])
    new = normalize(torch.tensor([[1, 1, 0, 0, 0], [0, 0, 1, 1, 0.0]]).to(device) @ grid[:, 0, 0])
    assert BASELINES[name](create_task(grid, new.flip(0), new))[0].tolist() == [1, 0]


def test_lda_agrees_with_scikit_learn():
    task = create_task(torch.randn(4, 1, 1, 9) + torch.randn(4, 1, 30, 9), torch.randn(200, 9))
    reference = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.05 / 1.05)
    centre = task.training.mean(0)
    reference.fit(task.training - centre, task.subjects)
    probes, known = (
        normalize(torch.as_tensor(reference.transform(images - centre)))
        for images in (task.probes, task.training)
    )
    expected = task.subjects[(probes @ known.T).argmax(1)]
    assert (predict_lda(task)[0] == expected).float().mean() > 0.97


def test_crc_agrees_with_scikit_learn_ridge():
    task = create_task(normalize(torch.randn(4, 1, 5, 30), dim=3), torch.randn(50, 30))
    codes = Ridge(0.01, fit_intercept=False).fit(task.training.T, task.probes.T).coef_
    codes = torch.as_tensor(codes).float().view(50, 4, 5)
    residuals = task.probes[:, None] - torch.einsum("psl,sln->psn", codes, task.grid[:, 0])
    assert torch.equal(predict_crc(task)[0], (residuals.norm(dim=2) / codes.norm(dim=2)).argmin(1))


@pytest.mark.parametrize(("protocol", "mode"), [("1", 2), ("2", 2), ("3", 1), ("4", 0)])
def test_protocols_exclude_probe_labels_from_training(faces, protocol, mode):
    for split in PROTOCOLS[protocol].create_splits(faces, 2):
        data = SplitData.from_split(faces, split, None)
        assert not set(data.training.labels[mode]) & set(data.probes.labels[mode])
        if protocol == "4":
            assert data.gallery.labels == [faces.labels[0][4:], ["yaw+00"], ["A+000E+00"]]
            assert data.probes.labels[1] == ["yaw-30", "yaw+30"]


@pytest.mark.parametrize(
    ("name", "counts", "dimensions", "sparsity"),
    [
        ("D4", [68, 4, 21], [68, 4, 9], [20, 4, 9]),
        ("D10", [68, 10, 21], [68, 10, 9], [20, 8, 9]),
        ("D34", [34, 13, 21], [34, 13, 9], [12, 8, 9]),
    ],
)
def test_paper_protocols_give_published_sizes_on_pie(name, counts, dimensions, sparsity):
    poses = [f"c{camera:02}" for camera in (2, 5, 7, 9, 11, 14, 22, 25, 27, 29, 31, 34, 37)]
    labels = [[f"s{n}" for n in range(68)], poses, [f"f{n}" for n in range(21)]]
    cells = torch.cartesian_prod(*map(torch.arange, (68, 13, 21)))
    pie = FaceSet(torch.randint(256, (len(cells), 2, 2)).byte(), cells, labels)
    data = SplitData.from_split(pie, PAPER_PROTOCOLS[name].create_splits(pie, 1)[0], "c27")
    assert data.training.counts == counts
    assert data.paper.resolve_sizes(counts) == (dimensions, sparsity)


@pytest.mark.parametrize("protocol", ["3", "4"])
def test_cdl_beats_tensorfaces_on_unseen_poses_and_subjects(protocol):
    faces = render_faces(20, seed=7)
    faces = faces.select((faces.cells[:, 2] < 3) & ((faces.cells[:, 1] - 3).abs() <= 2))
    small = replace(faces, crops=torch.nn.functional.avg_pool2d(faces.crops.float(), 2).byte())
    scores = evaluate(small, PROTOCOLS[protocol]).scores
    baseline_score = max(metrics["subject"] for metrics in scores["Tensorfaces"].values())
    assert scores["CDL"]["normalised"]["subject"] > baseline_score


@pytest.mark.parametrize(("protocol", "min_accuracy"), [("1", 0.995), ("2", 0.98)])
def test_dictionary_reaches_accuracy_on_yale_b(reference_data, protocol, min_accuracy):
    yale = read_yale(reference_data / "faces" / "yaleb_48x42.npz")
    data = SplitData.from_split(yale, PROTOCOLS[protocol].create_splits(yale, 1)[0], None)
    dictionary, probes = train(data.training, device="cpu"), data.probes
    actual = estimate_labels(dictionary, probes.crops)
    assert np.mean((actual.indices[0] == probes.cells[:, 0]).numpy()) >= min_accuracy
    if protocol == "1":
        assert (
            compute_angular_distance(actual.angles, probes.angles[probes.cells[:, 2]]).mean() <= 9
        )
        errors = compute_distances(compose_frontal_images(dictionary, data))
        assert errors["composed"].mean() <= errors["unchanged"].mean() / 2
