"""Reading a POST's body, as JSON or as a form, within its size limits."""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Container, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from fastapi import Request
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.types import Message

from unshade.errors import LimitError
from unshade.images import Limits
from unshade.jobs import JobRequest
from unshade_service.api.openapi import MULTIPART, list_json_fields
from unshade_service.api.problems import ApiError
from unshade_service.backend.errors import DiskFull

Uploads = dict[str, UploadFile]

SPOOL_BYTES = 256 << 10  # a larger upload goes to a temporary file

# Parsing costs memory in proportion to the first limit; the second leaves room for indentation.
_MAX_TEXT_BYTES = 1_000_000
_MAX_INDENTED_TEXT_BYTES = 8_000_000
_MAX_FULL_SIZE_UPLOADS = 4
_MAX_FILES = 32
_MAX_FIELDS = 1000


@asynccontextmanager
async def read_body(
    request: Request, request_type: type[JobRequest], limits: Limits
) -> AsyncIterator[tuple[JobRequest, Uploads]]:
    """Yield the validated fields and the uploads, which stay open until the block ends."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == MULTIPART:
        upload_count = min(len(request_type.expand_uploads()), _MAX_FULL_SIZE_UPLOADS)
        request = _limit_body(request, limits.max_bytes * upload_count)
        form = await _UploadParser(request, request_type.model_fields, limits).parse()
        try:
            yield _parse_form(form, request_type)
        finally:
            await form.close()
    elif media_type == "application/json":
        _require_uploads(request_type, {})
        body = await _limit_body(request, 0).body()
        _TextCounter().add(body)
        yield request_type.model_validate_json(body), {}
    elif media_type in ("application/x-www-form-urlencoded", ""):
        form = await _limit_body(request, 0).form(
            max_fields=_MAX_FIELDS, max_part_size=_MAX_INDENTED_TEXT_BYTES
        )
        yield _parse_form(form, request_type)
    else:
        raise ApiError(
            "unsupported_media_type",
            f"Send {MULTIPART} (curl -F image=@photo.jpg) or, with no files, application/json.",
        )


class _TextCounter:
    """Enforces the limits on all that is not an upload."""

    def __init__(self) -> None:
        self._total_bytes = self._non_whitespace_bytes = 0

    def add(self, text: bytes) -> bytes:
        self._total_bytes += len(text)
        self._non_whitespace_bytes += len(text.translate(None, b" \t\r\n\0"))
        if (
            self._non_whitespace_bytes > _MAX_TEXT_BYTES
            or self._total_bytes > _MAX_INDENTED_TEXT_BYTES
        ):
            raise LimitError(f"The request is over the limit of {_describe_text_limit()}.")
        return text


def _describe_text_limit() -> str:
    return (
        f"{_MAX_TEXT_BYTES / 1e6:g} MB of fields ({_MAX_INDENTED_TEXT_BYTES / 1e6:g} MB with "
        "whitespace)"
    )


class _UploadParser(MultiPartParser):
    """Stops as soon as one file, or the text fields together, pass their limit."""

    spool_max_size = SPOOL_BYTES

    def __init__(self, request: Request, field_names: Container[str], limits: Limits) -> None:
        super().__init__(
            request.headers,
            request.stream(),
            max_files=_MAX_FILES,
            max_fields=_MAX_FIELDS,
            max_part_size=_MAX_INDENTED_TEXT_BYTES,
        )
        self._field_names, self._limits, self._text = field_names, limits, _TextCounter()

    def on_part_begin(self) -> None:
        self._part_bytes = 0
        super().on_part_begin()

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._current_part.file is None:
            self._text.add(data[start:end])
        else:
            self._part_bytes += end - start
            self._check_file_size()
        super().on_part_data(data, start, end)

    def _check_file_size(self) -> None:
        if self._current_part.field_name not in self._field_names:
            self._limits.check_bytes(self._part_bytes)
        elif self._part_bytes > _MAX_INDENTED_TEXT_BYTES:  # a field that is sent as a file
            raise LimitError(f"The request is over the limit of {_describe_text_limit()}.")

    async def parse(self) -> FormData:
        try:
            return await super().parse()
        except MultiPartException as error:
            raise HTTPException(400, error.message) from error
        except OSError as error:
            if DiskFull.matches(error):
                raise DiskFull from error
            raise


def _limit_body(request: Request, max_upload_bytes: int) -> Request:
    """Return the request with a body that raises once it passes the limit, announced or not."""
    received_bytes = 0

    def check_size(byte_count: int) -> None:
        if byte_count > max_upload_bytes + _MAX_INDENTED_TEXT_BYTES:
            files = f"{max_upload_bytes / 1e6:g} MB of files and " if max_upload_bytes else ""
            raise LimitError(f"The request is over the limit of {files}{_describe_text_limit()}.")

    async def receive() -> Message:
        nonlocal received_bytes
        message = await request.receive()
        received_bytes += len(message.get("body", b""))
        check_size(received_bytes)
        return message

    check_size(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


def _parse_form(form: FormData, request_type: type[JobRequest]) -> tuple[JobRequest, Uploads]:
    upload_names, json_names = request_type.expand_uploads(), list_json_fields(request_type)
    counter, texts = _TextCounter(), defaultdict[str, list[str]](list)
    uploads: Uploads = {}
    for name, value in form.multi_items():
        if name.lstrip().startswith("{"):
            raise _InvalidRequest("The body looks like JSON. Add 'Content-Type: application/json'.")
        if name in uploads or (name in texts and name not in json_names):
            raise _InvalidRequest(f"'{name[:100]}' is given twice. Send it once.")
        if isinstance(value, UploadFile) and name in request_type.model_fields:
            content = counter.add(value.file.read())  # -F pairs=@pairs.json
            texts[name].append(content.decode(json.detect_encoding(content), "replace"))
        elif isinstance(value, UploadFile):
            if name not in upload_names:
                expected = ", ".join(upload_names)
                raise _InvalidRequest(
                    f"'{name[:100]}' cannot be a file. The files are: {expected}."
                )
            if value.filename or value.size:  # browsers send a file input that was left empty
                uploads[name] = value
        elif value and name in upload_names:
            raise _InvalidRequest(f"'{name}' must be a file, not text (curl -F {name}=@photo.jpg).")
        elif value:
            counter.add(value.encode(errors="replace"))
            texts[name].append(value)
    _require_uploads(request_type, uploads)
    return _validate_fields(texts, request_type), uploads


def _validate_fields(texts: Mapping[str, list[str]], request_type: type[JobRequest]) -> JobRequest:
    """A list comes as JSON in one part or, as generated clients send it, as one part per item."""
    fields: dict[str, Any] = {name: values[0] for name, values in texts.items()}
    single_part_names = set()
    for name in texts.keys() & list_json_fields(request_type):
        items = [_decode_json(text) for text in texts[name]]
        fields[name] = items if len(items) > 1 else items[0]
        if len(items) == 1:
            single_part_names.add(name)
    try:
        return request_type.model_validate(fields)
    except ValidationError as error:
        invalid_names = {each["loc"][0] for each in error.errors() if each["loc"]}
        if item_names := single_part_names & invalid_names:
            with suppress(ValidationError):
                return request_type.model_validate(fields | {n: [fields[n]] for n in item_names})
        raise


def _decode_json(text: str) -> Any:
    if text.lstrip().startswith(("[", "{", '"')):
        with suppress(ValueError, RecursionError):  # validation then names the field
            return json.loads(text)
    return text


def _require_uploads(request_type: type[JobRequest], uploads: Uploads) -> None:
    for name, upload in request_type.uploads.items():
        if upload.required and name not in uploads:
            raise _InvalidRequest(f"The file '{name}' is missing (curl -F {name}=@photo.jpg).")


class _InvalidRequest(ApiError):
    def __init__(self, detail: str) -> None:
        super().__init__("invalid_request", detail)
