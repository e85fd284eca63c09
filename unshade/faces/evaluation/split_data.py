"""The training set, probes and gallery of one split."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from unshade.faces.evaluation.protocols import ProtocolNotApplicableError, Split, find_frontal_cell
from unshade.faces.faceset import FaceSet
from unshade.faces.settings import DictionaryConfig
from unshade.faces.trilinear import LIGHT, POSE, SUBJECT


@dataclass(frozen=True)
class SplitData:
    training: FaceSet
    probes: FaceSet
    gallery: FaceSet | None
    frontal: FaceSet
    """One image of each subject who has any in the training set's frontal pose and light."""
    paper: DictionaryConfig

    @classmethod
    def from_split(cls, faces: FaceSet, split: Split, frontal_pose: str | None) -> Self:
        """Select the sets of `split`. `frontal_pose` is a pose label, or None to detect it."""
        training = faces.select(split.training)
        pose_label = frontal_pose if frontal_pose in training.labels[POSE] else None
        pose, light = find_frontal_cell(training, pose_label)
        subjects = faces.cells[:, SUBJECT]
        in_pose = faces.cells[:, POSE] == faces.labels[POSE].index(pose)
        in_cell = in_pose & (faces.cells[:, LIGHT] == faces.labels[LIGHT].index(light))
        frontal = torch.zeros_like(in_cell)
        for subject in subjects[in_cell].unique():
            frontal[(in_cell & (subjects == subject)).nonzero()[0]] = True

        probes, references = split.probes, split.training
        if split.new_subjects:
            references = split.probes & frontal
            probes = probes & ~(in_pose if faces.counts[POSE] > 1 else references)
        # A subject with no reference image cannot be recognised.
        probes = probes & torch.isin(subjects, subjects[references])
        if not probes.any():
            raise ProtocolNotApplicableError(
                "No subject has both an image to learn from and one to test."
            )
        gallery = faces.select(references) if split.new_subjects else None
        paper = split.paper.clamp_dimensions(training.counts)
        return cls(training, faces.select(probes), gallery, faces.select(frontal), paper)

    def get_true_labels(self, mode: int, other: FaceSet) -> Tensor:
        """Return each probe's label as an index into the labels of `other`, or -1 if absent."""
        label_indices = {name: index for index, name in enumerate(other.labels[mode])}
        indices = [label_indices.get(name, -1) for name in self.probes.labels[mode]]
        return self.probes.cells.new_tensor(indices)[self.probes.cells[:, mode]]
