"""The jobs on faces. A server offers them only if its operator has named a dictionary."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import BaseModel, Field

from unshade.errors import InputError
from unshade.images import Size
from unshade.jobs.base import EmptyResult, JobRequest, Upload

_FACE = Upload("A face, aligned and cropped like the dictionary's training images.", required=True)


class FaceAnalysisResult(BaseModel):
    """The best-matching training labels. A mode that the training set left unlabelled is null."""

    subject: str | None = Field(description="The subject's label.")
    pose: str | None = Field(description="The pose's label.")
    light: str | None = Field(description="The light's label.")
    light_direction: dict[str, float] | None = Field(
        description="`azimuth` and `elevation` in degrees, if the training lights had them."
    )
    scores: dict[str, float] = Field(description="How well each label matches, from 0 to 1.")
    codes: dict[str, list[float]] = Field(description="The sparse code of each mode.")


class FaceAnalysisRequest(JobRequest):
    """Find a face's subject, pose and light.

    `result` has the best match for each, the match scores and the three codes.
    """

    kind = "face_analysis"
    path = "/v1/faces/analyses"
    result_type = FaceAnalysisResult
    requires_face_dictionary = True
    uploads: ClassVar = {"image": _FACE}


class FaceCompositionRequest(JobRequest):
    """Show a face under another light or pose.

    The file is `image`. Give the light and the pose as training labels or as other faces.
    """

    kind = "face_composition"
    path = "/v1/faces/compositions"
    result_type = EmptyResult
    requires_face_dictionary = True
    uploads: ClassVar = {
        "image": _FACE,
        "light_image": Upload("A face to take the light from."),
        "pose_image": Upload("A face to take the pose from."),
    }

    light: str | None = Field(None, max_length=200, description="A light's training label.")
    pose: str | None = Field(None, max_length=200, description="A pose's training label.")

    def check_images(self, sizes: Mapping[str, Size]) -> None:
        for name, label in (("light", self.light), ("pose", self.pose)):
            if label is not None and f"{name}_image" in sizes:
                raise InputError(f"Give '{name}' or '{name}_image', not both.")
