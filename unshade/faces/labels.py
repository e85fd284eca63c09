"""The names of subjects, poses and lights."""

import unicodedata

from unshade.errors import InputError
from unshade.faces.trilinear import MODE_NAMES

MAX_LISTED_LABELS = 12


def normalise_label(text: str) -> str:
    """Normalise Unicode and whitespace, so that names that look identical are one label."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def get_label_index(labels: list[list[str]], mode: int, label: str) -> int:
    """Return the index of `label` in `labels[mode]`, or raise an `InputError` that lists them."""
    names, mode_name, label = labels[mode], MODE_NAMES[mode], normalise_label(label)
    if names == [""]:
        raise InputError(
            f"There is no {mode_name} {label!r}: the manifest had no {mode_name} labels."
        )
    if label not in names:
        remainder = (
            f" and {len(names) - MAX_LISTED_LABELS} more" if len(names) > MAX_LISTED_LABELS else ""
        )
        listed = ", ".join(map(repr, names[:MAX_LISTED_LABELS]))
        raise InputError(
            f"There is no {mode_name} {label!r}. The {mode_name}s are {listed}{remainder}."
        )
    return names.index(label)
