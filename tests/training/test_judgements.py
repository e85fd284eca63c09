import numpy as np
import pytest
import torch

from unshade import compare, decompose
from unshade.datasets.cases import find_cases
from unshade.datasets.judgements import read_judgements
from unshade.errors import InputError
from unshade.utils.files import write_atomically
from unshade_models.weights import encode_weights, read_weights
from unshade_training.judgement_data import JudgedPhotoPool
from unshade_training.judgement_task import choose_learner


@pytest.fixture
def train(run_unshade, judged, tmp_path):
    def run(name, *options):
        run_unshade("train", judged, "-o", tmp_path / f"{name}.safetensors", *options)
        return tmp_path / f"{name}.safetensors"

    return run


@pytest.fixture
def split(tmp_path):
    def write(*scenes):
        path = tmp_path / f"split{scenes[0]}.txt"
        path.write_text("\n".join(f"s{n}-light{light}" for n in scenes for light in (0, 1)))
        return path

    return write


def test_four_stream_training_generalises_to_a_held_out_scene(train, split, judged, evaluate):
    model = train("net", "--steps", 150, "--batch", 32, "--split", split(0, 1, 2, 3, 4))
    scores = evaluate(judged, "--split", split(5), "--model", model, "--only", "network")["scores"]
    assert scores["network"]["error_rate"] < 0.7 * scores["flat"]["error_rate"]
    assert scores["network"]["misordered"] < 45
    assert np.isfinite(decompose(judged / "s5-light0.png", model=model).reflectance).all()


@pytest.mark.parametrize("streams", ["local", "spatial", "global"])
def test_training_loss_equals_inference_cross_entropy(streams, judged, device, tmp_path):
    learner = choose_learner(None, streams, 0, str(device))
    with torch.no_grad():  # so that positions weigh as much as pixels
        learner.module.head[0].weight[:, -4:] *= 100
    write_atomically(
        tmp_path / "net.safetensors", encode_weights("four-stream", learner.module.state_dict())
    )
    case = find_cases(judged)[0]
    photo = JudgedPhotoPool(learner, [case], 0, False).get_sampler(0)(np.random.default_rng())
    positions, relations = photo.sample_pairs(np.random.default_rng(1), 8)
    loss = learner.compute_gradients(lambda rng: photo, np.random.default_rng(1), 8)
    scores = compare(case.photos[case.name], positions.cpu(), model=tmp_path / "net.safetensors")
    assert loss == pytest.approx(-np.log(scores[range(8), relations.cpu()]).mean(), rel=2e-3)


@pytest.mark.parametrize(("streams", "used"), [("local", 128), ("spatial", 132)])
def test_excluded_stream_keeps_zero_weights(train, streams, used):
    _, weights = read_weights(train("net", "--steps", 3, "--batch", 5, "--streams", streams))
    assert weights["head.0.weight"].any(0).sum() == used


def test_resumed_run_equals_uninterrupted_run(train):
    train("resumed", "--steps", 2, "--batch", 8)
    resumed, uninterrupted = (
        train(name, "--steps", 4, "--batch", 8) for name in ("resumed", "whole")
    )
    assert resumed.read_bytes() == uninterrupted.read_bytes()
    with pytest.raises(InputError, match="differs in model"):
        train("resumed", "--steps", 6, "--streams", "local")


def test_fine_tuning_moves_the_default_model_towards_the_judgements(run_unshade, judged, tmp_path):
    """The judgements are reversed, so that even a perfect model has something to learn."""
    text = (judged / "s0-light0.json").read_text()
    reversed_text = text.replace('"1"', '"?"').replace('"2"', '"1"').replace('"?"', '"2"')
    for name in "ab":
        (tmp_path / f"{name}.png").write_bytes((judged / "s0-light0.png").read_bytes())
        (tmp_path / f"{name}.json").write_text(reversed_text)
    model = tmp_path / "tuned.safetensors"
    run_unshade("train", tmp_path, "-o", model, "--from", "default", "--steps", 6, "--batch", 1)

    judgements = read_judgements(tmp_path / "a.json")
    pairs = judgements.to_pixel_coordinates((96, 72))[judgements.pairs]
    x, y = pairs[judgements.relations == 1].T

    def compute_agreement(model):
        scores = compare(tmp_path / "a.png", pairs, model=model)[
            range(len(pairs)), judgements.relations
        ]
        log = np.log(decompose(tmp_path / "a.png", model=model).reflectance.mean(2))[y, x]
        return np.array([np.log(scores + 1e-3).mean(), (log[1] - log[0]).mean()])

    assert (compute_agreement(model) > compute_agreement("default")).all()


def test_inapplicable_options_are_refused(train, run_unshade, scenes, tmp_path):
    with pytest.raises(InputError, match="--streams is for the paper's network"):
        train("net", "--from", "default", "--streams", "local")
    with pytest.raises(InputError, match="are for judgements"):
        run_unshade("train", scenes, "-o", tmp_path / "net.safetensors", "--no-augment")
