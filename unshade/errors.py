"""The error tree. Every message names the cause and, where there is one, the fix."""

from unshade_models.errors import ModelError as ModelError
from unshade_models.errors import UnshadeError as UnshadeError


class InputError(UnshadeError):
    """The caller's input is at fault, so trying again with the same input cannot help."""

    code = "invalid_input"


class ImageError(InputError):
    """A file is empty, truncated, or not an image that we can read."""

    code = "invalid_image"


class LimitError(InputError):
    """An input exceeds a stated limit."""

    code = "too_large"


class MissingExtraError(UnshadeError):
    """The feature needs an optional dependency."""

    code = "missing_extra"

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra. "
            f'Install it from the unshade checkout: pip install ".[{extra}]"'
        )


class Canceled(UnshadeError):
    """Raise this from a progress callback to stop the work."""

    code = "canceled"
