"""A trained dictionary, and its file."""

import json
import math
import os
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import safetensors.torch
import torch
from pydantic import BaseModel, Field, PositiveInt
from torch import Tensor

from unshade.errors import InputError, ModelError
from unshade.faces.coding import SparseCoder
from unshade.faces.crops import MAX_CROP_PIXELS
from unshade.faces.features import downsample_crops, extract_features
from unshade.faces.lighting import THUMBNAIL_PIXELS, LightRegression
from unshade.faces.settings import DictionaryConfig
from unshade.faces.trilinear import LIGHT, MODE_NAMES, POSE, SUBJECT, Codes, TrilinearModel
from unshade.utils.devices import choose_device
from unshade.utils.files import write_atomically

FORMAT = "unshade-faces"
VERSION = 1
GREY_RIDGE = 0.01  # the recognition ridge would shrink a composed face towards the mean


class _Metadata(BaseModel):
    labels: list[list[str]] = Field(min_length=3, max_length=3)
    shape: tuple[PositiveInt, PositiveInt]
    settings: DictionaryConfig


@dataclass(frozen=True, eq=False)
class Dictionary:
    """The models that `train` learns from one labelled set of faces."""

    labels: list[list[str]]
    """The names of the training subjects, poses and lights."""
    shape: tuple[int, int]
    """The height and width of its crops."""
    settings: DictionaryConfig
    features: TrilinearModel
    """The model that recognises, over normalised vectors."""
    grey: TrilinearModel
    """The model that composes, over the crops' own grey levels."""
    lighting: LightRegression
    whitening: Tensor | None

    @property
    def device(self) -> torch.device:
        return self.grey.base.device

    def encode(self, crops: Tensor) -> Codes:
        """Return the recognition codes of grey crops (N, H, W), 0–255.

        Negating two of an image's codes leaves it unchanged. The signs are fixed so that the pose
        and light weights have positive sums, which lets subjects be matched by signed cosine.
        """
        vectors = extract_features(crops, self.settings.contrast)
        if self.whitening is not None:
            vectors = vectors @ self.whitening
        codes = self._feature_coder(vectors)
        for mode in POSE, LIGHT:
            sign = (
                self.features.compute_label_weights(mode, codes[mode]).sum(1, keepdim=True).sign()
            )
            codes[mode], codes[SUBJECT] = codes[mode] * sign, codes[SUBJECT] * sign
        return codes

    def encode_grey(self, crops: Tensor) -> Codes:
        """Return the codes from which `grey` renders these crops (N, H, W)."""
        return self._grey_coder(downsample_crops(crops).flatten(1))

    @cached_property
    def _feature_coder(self) -> SparseCoder:
        return SparseCoder(self.features, self.settings.sparsity, self.settings.ridge)

    @cached_property
    def _grey_coder(self) -> SparseCoder:
        base = self.grey.base
        downsampled_base = downsample_crops(base.view(-1, *self.shape)).reshape(*base.shape[:3], -1)
        ridge = min(self.settings.ridge, GREY_RIDGE)
        return SparseCoder(
            TrilinearModel(downsampled_base, self.grey.codes), self.settings.sparsity, ridge
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the dictionary as one safetensors file."""
        write_atomically(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        """Return the content of the file that `save` writes."""
        tensors = {"whitening": self.whitening}
        tensors |= {f"lighting.{name}": value for name, value in vars(self.lighting).items()}
        for prefix, model in ("features", self.features), ("grey", self.grey):
            tensors[f"{prefix}.base"] = model.base
            tensors |= {f"{prefix}.{n}": c for n, c in zip(MODE_NAMES, model.codes, strict=True)}
        metadata = {
            "version": VERSION,
            "labels": self.labels,
            "shape": self.shape,
            "settings": asdict(self.settings),
        }
        return safetensors.torch.save(
            {name: value.contiguous() for name, value in tensors.items() if value is not None},
            metadata={FORMAT: json.dumps(metadata)},
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str | torch.device | None = None) -> Self:
        """Read a file that `save` wrote. `device` defaults to CUDA if that is available."""
        target = choose_device(device)
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = json.loads((file.metadata() or {})[FORMAT])
                if metadata["version"] != VERSION:
                    raise ModelError(
                        f"{path} is a version {metadata['version']} face dictionary, and this "
                        f"release reads version {VERSION}. Upgrade unshade."
                    )
                # Copied, since the file is mapped and may be replaced while we run.
                tensors = {n: file.get_tensor(n).to(target, copy=True) for n in file.offset_keys()}
            features, grey = (
                TrilinearModel(
                    tensors[f"{prefix}.base"], [tensors[f"{prefix}.{n}"] for n in MODE_NAMES]
                )
                for prefix in ("features", "grey")
            )
            lighting = LightRegression(
                tensors["lighting.landmarks"],
                tensors["lighting.weights"],
                tensors.get("lighting.angles"),
            )
            stored = _Metadata.model_validate(metadata)
            whitening = tensors.get("whitening")
            dictionary = cls(
                stored.labels, stored.shape, stored.settings, features, grey, lighting, whitening
            )
            dictionary._check_tensors(tensors)
        except OSError as error:
            raise ModelError(f"Cannot read the face dictionary {path}: {error}") from error
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError, InputError) as error:
            raise ModelError(
                f"{path} is damaged or is not a face dictionary. `unshade faces train` makes one."
            ) from error
        return dictionary

    def _check_tensors(self, tensors: dict[str, Tensor]) -> None:
        """Raise `ValueError` unless a file's tensors are finite and agree with its metadata."""
        counts = [len(names) for names in self.labels]
        dimensions, _ = self.settings.resolve_sizes(counts)
        pixel_count = math.prod(self.shape)
        if pixel_count > MAX_CROP_PIXELS:
            raise ValueError(f"the crop shape {self.shape} is over the limit")
        blank = torch.zeros(1, *self.shape)
        feature_count = downsample_crops(blank).numel()
        landmark_count = len(self.lighting.landmarks)
        target_count = counts[LIGHT] if self.lighting.angles is None else 3
        expected_shapes = {
            "features.base": (*dimensions, feature_count),
            "grey.base": (*dimensions, pixel_count),
            "whitening": (feature_count, feature_count),
            "lighting.landmarks": (
                landmark_count,
                downsample_crops(blank, THUMBNAIL_PIXELS).numel(),
            ),
            "lighting.weights": (landmark_count, target_count),
            "lighting.angles": (counts[LIGHT], 2),
        } | {
            f"{prefix}.{name}": (counts[mode], dimensions[mode])
            for prefix in ("features", "grey")
            for mode, name in enumerate(MODE_NAMES)
        }
        for name, tensor in tensors.items():
            expected = torch.float32, expected_shapes[name]
            if (tensor.dtype, tensor.shape) != expected or not tensor.isfinite().all():
                raise ValueError(f"{name} is not a finite tensor of type and shape {expected}")
