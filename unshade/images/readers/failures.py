"""The errors of the readers, and the translation of decoding libraries' exceptions."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyvips

from unshade.errors import ImageError, UnshadeError

# These libraries log what they also raise, which would reach stderr in a program without logging.
for _logger_name in ("imagecodecs", "tifffile"):
    logging.getLogger(_logger_name).addHandler(logging.NullHandler())

_TRUNCATION_PATTERN = re.compile(r"truncat|premature end|unexpected end|end of (file|data)", re.I)
_UNSUPPORTED_PATTERN = re.compile(r"unsupported|not supported|cannot handle|not implemented", re.I)
# A reason is shown only if it is plain words, with no identifier of the library's.
_PLAIN_REASON_PATTERN = re.compile(r"(?!.*([a-z][A-Z]|[Ee]rror|return))[A-Za-z][\w ,.()-]{5,100}")


def create_truncated_error(format_name: str) -> ImageError:
    """Return the error for a file that ends before its data does."""
    return ImageError(f"The {format_name} file is truncated. Copy or export it again.")


def create_corrupt_error(format_name: str, reason: str | None = None) -> ImageError:
    """Return the error for a file that is known to violate its format."""
    detail = f" ({reason})" if reason else ""
    return ImageError(
        f"The {format_name} file is truncated or has corrupt data{detail}. Copy or export it again."
    )


def create_unsupported_error(format_name: str, feature: str) -> ImageError:
    """Return the error for a valid file with a feature that unshade cannot decode."""
    return ImageError(
        f"The {format_name} file uses {feature}, which unshade doesn't read. "
        "Export it as PNG, or as a plain RGB TIFF or EXR."
    )


@contextmanager
def translate_decode_errors(format_name: str) -> Iterator[None]:
    """Turn any exception of a decoding library into an `ImageError` about this file.

    The libraries raise every built-in type for bad input, and seldom say whether the file is
    invalid or only unsupported. The message calls a file truncated only if the library does.
    """
    try:
        yield
    except UnshadeError:
        raise
    except MemoryError:
        raise ImageError(f"There is not enough memory to decode the {format_name} file.") from None
    except Exception as error:
        # libvips keeps one error buffer per process, so its text may be about another file.
        text = "" if isinstance(error, pyvips.Error) else str(error).strip()
        reason = text.partition("\n")[0].rpartition(": ")[2].rstrip(".")
        is_plain = _PLAIN_REASON_PATTERN.fullmatch(reason) and "_" not in reason
        is_internal = isinstance(error, LookupError | TypeError | AttributeError | ArithmeticError)
        detail = f" ({reason})" if is_plain and not is_internal else ""
        if _TRUNCATION_PATTERN.search(text):
            raise create_truncated_error(format_name) from error
        if isinstance(error, NotImplementedError) or _UNSUPPORTED_PATTERN.search(text):
            raise create_unsupported_error(format_name, f"a feature{detail}") from error
        raise ImageError(
            f"The {format_name} file cannot be decoded{detail}. It may be truncated, or use a "
            "variant of the format that unshade doesn't read. Copy it again, or export it as PNG."
        ) from error
