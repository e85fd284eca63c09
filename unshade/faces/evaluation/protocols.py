"""Ways to split a set of faces into training images and probes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from unshade.errors import InputError
from unshade.faces.faceset import FaceSet
from unshade.faces.labels import get_label_index
from unshade.faces.lighting import compute_angular_distance
from unshade.faces.settings import DictionaryConfig
from unshade.faces.trilinear import LIGHT, MODE_NAMES, POSE, SUBJECT

MAX_TRAINING_DEGREES = 25.5
MIN_PROBE_DEGREES = 50.01  # 50° itself may round upwards
PIE_TEST_POSES = ("c27", "c05", "c22")
PIE_FOUR_POSES = ("c02", "c07", "c09", "c14")


class ProtocolNotApplicableError(InputError):
    """The set lacks what a protocol needs."""


@dataclass(frozen=True)
class Split:
    training: Tensor
    """(N,) bool, like `probes`."""
    probes: Tensor
    paper: DictionaryConfig
    """The dimensions and sparsity at which the paper's methods run."""
    new_subjects: bool = False
    """Probes are matched to a gallery of their subjects' frontal images."""


@dataclass(frozen=True)
class Protocol:
    title: str
    create_splits: Callable[[FaceSet, int], list[Split]]
    """Takes the set, and the number of seeds for a split that is random."""


def split_by_light(faces: FaceSet, seed_count: int) -> list[Split]:
    """Protocol 1: for each seed, train on a random half of the lights."""
    count = _require_label_count(faces, LIGHT, minimum=2)
    create_splits = []
    for seed in range(seed_count):
        order = torch.randperm(count, generator=torch.Generator().manual_seed(seed))
        training = _match_labels(faces, LIGHT, order[: (count + 1) // 2].tolist())
        create_splits.append(Split(training, ~training, _create_paper_config(faces, (20, 8, 20))))
    return create_splits


def split_by_light_angle(faces: FaceSet, seed_count: int) -> list[Split]:
    """Protocol 2: train on near-frontal lights, and test on extreme ones."""
    if faces.angles is None:
        raise ProtocolNotApplicableError("It needs the columns light_azimuth and light_elevation.")
    off_axis = compute_angular_distance(faces.angles, faces.angles.new_zeros(2))[
        faces.cells[:, LIGHT]
    ]
    training, probes = off_axis <= MAX_TRAINING_DEGREES, off_axis > MIN_PROBE_DEGREES
    if not (training.any() and probes.any()):
        raise ProtocolNotApplicableError(
            "It needs lights within 25.5° of frontal, and others beyond 50°."
        )
    return [Split(training, probes, _create_paper_config(faces, (20, 8, 9)))]


def split_by_pose(faces: FaceSet, seed_count: int) -> list[Split]:
    """Protocol 3: hold out each pose in turn."""
    held_out = (
        _match_labels(faces, POSE, [pose])
        for pose in range(_require_label_count(faces, POSE, minimum=2))
    )
    return [
        Split(~probes, probes, _create_paper_config(faces, (20, 8, 9), light_dimension=9))
        for probes in held_out
    ]


def split_by_subject(faces: FaceSet, seed_count: int) -> list[Split]:
    """Protocol 4: train on the first half of the subjects."""
    training = _match_labels(
        faces, SUBJECT, range(_require_label_count(faces, SUBJECT, minimum=4) // 2)
    )
    return [
        Split(
            training,
            ~training,
            _create_paper_config(faces, (12, 8, 9), light_dimension=9),
            new_subjects=True,
        )
    ]


def split_pie_four_poses(faces: FaceSet, seed_count: int) -> list[Split]:
    """The paper's D4: train on four of PIE's poses."""
    training, probes = _match_poses(faces, PIE_FOUR_POSES), _match_poses(faces, PIE_TEST_POSES)
    return [Split(training, probes, _create_paper_config(faces, (20, 4, 9), light_dimension=9))]


def split_pie_ten_poses(faces: FaceSet, seed_count: int) -> list[Split]:
    """The paper's D10: train on all of PIE's poses but the three test poses."""
    probes = _match_poses(faces, PIE_TEST_POSES)
    return [Split(~probes, probes, _create_paper_config(faces, (20, 8, 9), light_dimension=9))]


PROTOCOLS = {
    "1": Protocol("Unseen lights: train on a random half", split_by_light),
    "2": Protocol("Extreme lights: train within 25.5°, test beyond 50°", split_by_light_angle),
    "3": Protocol("Unseen poses: hold out each in turn", split_by_pose),
    "4": Protocol("Unseen subjects: train on the first half", split_by_subject),
}
PAPER_PROTOCOLS = {
    "D4": Protocol("Train on four of PIE's poses, test on c27, c05 and c22", split_pie_four_poses),
    "D10": Protocol("Train on ten of PIE's poses, test on c27, c05 and c22", split_pie_ten_poses),
    "D34": PROTOCOLS["4"],
    "D32": PROTOCOLS["1"],
}


def get_protocol(name: str, protocols: dict[str, Protocol]) -> Protocol:
    """Return `protocols[name]`, ignoring case, or raise an `InputError` that lists the names."""
    if name.upper() not in protocols:
        raise InputError(f"{name!r} is not one of {', '.join(protocols)}.")
    return protocols[name.upper()]


def find_frontal_cell(faces: FaceSet, pose_label: str | None = None) -> tuple[str, str]:
    """Return the labels of the most symmetric pose (or `pose_label`) and the most axial light.

    Where the lights' directions are unknown, the brightest light is used.
    """
    if pose_label is None:
        means = _compute_label_means(faces, POSE)
        asymmetry = (means - means.flip(2)).flatten(1).norm(dim=1) / means.flatten(1).norm(dim=1)
        pose_label = faces.labels[POSE][int(asymmetry.argmin())]
    faces = faces.select(_match_labels(faces, POSE, [faces.labels[POSE].index(pose_label)]))
    if faces.angles is None:
        light = _compute_label_means(faces, LIGHT).mean((1, 2)).argmax()
    else:
        light = compute_angular_distance(faces.angles, faces.angles.new_zeros(2)).argmin()
    return pose_label, faces.labels[LIGHT][int(light)]


def _compute_label_means(faces: FaceSet, mode: int) -> Tensor:
    groups = (faces.crops[faces.cells[:, mode] == label] for label in range(faces.counts[mode]))
    return torch.stack([crops.float().mean(0) for crops in groups])


def _create_paper_config(
    faces: FaceSet, sparsity: Sequence[int], light_dimension: int | None = None
) -> DictionaryConfig:
    dimensions = [*faces.counts[:LIGHT], light_dimension or faces.counts[LIGHT]]
    return DictionaryConfig(dimensions, sparsity, contrast=False, plain=True)


def _require_label_count(faces: FaceSet, mode: int, minimum: int) -> int:
    if faces.counts[mode] < minimum:
        raise ProtocolNotApplicableError(f"It needs at least {minimum} {MODE_NAMES[mode]}s.")
    return faces.counts[mode]


def _match_labels(faces: FaceSet, mode: int, labels: Iterable[int]) -> Tensor:
    return torch.isin(faces.cells[:, mode], faces.cells.new_tensor(list(labels)))


def _match_poses(faces: FaceSet, poses: Iterable[str]) -> Tensor:
    return _match_labels(faces, POSE, (get_label_index(faces.labels, POSE, pose) for pose in poses))
