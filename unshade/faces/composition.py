"""Show a face in another pose or under another light."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from unshade.faces.crops import read_crop
from unshade.faces.dictionary import Dictionary
from unshade.faces.labels import get_label_index
from unshade.faces.trilinear import LIGHT, POSE, SUBJECT, Codes
from unshade.images import Source


def compose(
    dictionary: Dictionary,
    image: Source,
    *,
    light: Source | None = None,
    pose: Source | None = None,
) -> NDArray[np.uint8]:
    """Return the face in `image` with its light or pose replaced, as (H, W) uint8 grey.

    Args:
        dictionary: The result of `train` or `Dictionary.load`.
        image: A path, bytes or array, aligned and sized like the training crops.
        light: A `str` is always a training label and never a path, so it may come from an
            untrusted caller. A `Path`, bytes or an array is an image whose light is used.
        pose: The same, for the pose.
    """

    def encode_source(source: Source) -> Codes:
        return compute_canonical_codes(dictionary, read_crop(source, dictionary.shape)[None])

    codes = encode_source(image)
    for mode, replacement in (POSE, pose), (LIGHT, light):
        if isinstance(replacement, str):
            index = get_label_index(dictionary.labels, mode, replacement)
            codes[mode] = dictionary.grey.codes[mode][index, None]
        elif replacement is not None:
            codes[mode] = encode_source(replacement)[mode]
    return render_crops(dictionary, codes)[0].cpu().numpy()


def compute_canonical_codes(dictionary: Dictionary, crops: Tensor) -> Codes:
    """Return codes of grey crops (N, H, W) that are interchangeable with the stored codes.

    Rescaling the three codes by factors whose product is 1 leaves an image unchanged. Here subject
    and pose become mixtures of training labels whose weights sum to 1, which fixes their sign
    and scale, and leaves the exposure to the light.
    """
    crops, grey = crops.to(dictionary.device), dictionary.grey
    codes = dictionary.encode_grey(crops)
    for mode in SUBJECT, POSE:
        weights = grey.compute_label_weights(mode, codes[mode])
        total = weights.sum(1, keepdim=True)
        # A badly fitted image's weights may cancel, and dividing by their sum would saturate it.
        scale = total.abs().maximum(weights.norm(dim=1, keepdim=True)).copysign(total)
        codes[mode] = _project_to_unit_sum(weights / scale) @ grey.codes[mode]
        codes[LIGHT] = codes[LIGHT] * scale
    # The grey model confounds subject with pose and light more than the recognition model does.
    recognised = normalize(
        dictionary.features.compute_label_weights(SUBJECT, dictionary.encode(crops)[SUBJECT])
    )
    codes[SUBJECT] = (codes[SUBJECT] + _project_to_unit_sum(recognised) @ grey.codes[SUBJECT]) / 2
    return codes


def _project_to_unit_sum(weights: Tensor) -> Tensor:
    """Add one constant to each row of `weights` (N, labels), so that it sums to 1."""
    return weights.sub(weights.mean(1, keepdim=True)).add(1 / weights.shape[1])


def render_crops(dictionary: Dictionary, codes: Codes) -> Tensor:
    """Return the uint8 images (N, H, W) of N triples of codes."""
    return dictionary.grey.render(codes).round().clamp(0, 255).byte().view(-1, *dictionary.shape)
