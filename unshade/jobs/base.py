"""What every job kind declares, so that the API, the worker and the client treat all alike."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, Field

from unshade.images import Size
from unshade.jobs.document import JOB_ID_PATTERN
from unshade.options import Options

JobId = Annotated[str, Field(pattern=JOB_ID_PATTERN)]

REQUEST_TYPES: dict[str, "type[JobRequest]"] = {}
"""Job kind → request model. Defining a `JobRequest` subclass with a `kind` registers it."""


@dataclass(frozen=True)
class Upload:
    """An image file that is sent beside a request's fields.

    With `numbered_count=N`, an upload named `mask` also admits `mask_1` … `mask_N`.
    """

    description: str
    required: bool = False
    numbered_count: int = 0


class EmptyResult(BaseModel):
    """The result of a job that produces only files."""


class JobRequest(Options):
    """The fields of one job kind. The docstring of a subclass describes its route."""

    kind: ClassVar[str]
    path: ClassVar[str]
    result_type: ClassVar[type[BaseModel]]
    uploads: ClassVar[Mapping[str, Upload]] = {}
    requires_face_dictionary: ClassVar[bool] = False

    ephemeral: bool = Field(
        False,
        description="A preview: the job expires a minute after it ends, is not listed, "
        "and does not count against the key's stored bytes.",
    )

    callback_url: str | None = Field(
        None,
        max_length=2000,
        description="The ended job is POSTed here, signed as Standard Webhooks specifies. The "
        "operator must list the host in `UNSHADE_WEBHOOK_HOSTS`.",
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "kind" in vars(cls):
            REQUEST_TYPES[cls.kind] = cls

    @classmethod
    def expand_uploads(cls) -> dict[str, Upload]:
        """Return every accepted upload by name, with the numbered ones listed individually."""
        numbered = {
            f"{name}_{number}": replace(upload, required=False, numbered_count=0)
            for name, upload in cls.uploads.items()
            for number in range(1, upload.numbered_count + 1)
        }
        return {**cls.uploads, **numbered}

    def get_sources(self) -> dict[str, str]:
        """Return the succeeded decompositions that the job reads, as field name → job id."""
        return {}

    def check_images(self, sizes: Mapping[str, Size]) -> None:
        """Raise `InputError` unless the uploads and sources suit the request.

        `sizes` holds (width, height) in pixels for each upload that was sent and each source,
        by field name. The API calls this before it queues the job.
        """

    def to_form_fields(self) -> dict[str, str]:
        """Return the non-default fields as form text: strings unchanged, other values as JSON."""
        values = self.model_dump(mode="json", exclude_none=True)
        return {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in values.items()
            if getattr(self, name) != type(self).model_fields[name].default
        }
