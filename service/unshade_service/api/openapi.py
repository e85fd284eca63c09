"""The OpenAPI description of requests and typed jobs, derived from the request models."""

from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from unshade.jobs import REQUEST_TYPES, DecompositionRequest, Job, JobList, JobRequest, Problem
from unshade_service.backend.settings import ServerSettings

Schema = dict[str, Any]

MULTIPART = "multipart/form-data"

_REFERENCE_TEMPLATE = "#/components/schemas/{model}"
_JSON_TYPES = ("array", "object")


def describe_job(request_type: type[JobRequest] | None = None) -> Schema:
    """Return the response content for a job of one kind, or of any kind."""
    name = _get_job_schema_name(request_type) if request_type else "Job"
    return describe_json(name)


def describe_json(schema_name: str) -> Schema:
    return {"content": {"application/json": {"schema": _refer_to(schema_name)}}}


def describe_links(request_type: type[JobRequest]) -> Schema:
    """Return the operations that can follow the submission of a job of this kind."""
    job_id = "$response.body#/id"
    links: Schema = {
        operation: {"parameters": {"job_id": job_id}}
        for operation in ("get_job", "cancel_job", "delete_job")
    }
    if request_type is DecompositionRequest:
        links["get_file"] = {"parameters": {"job_id": job_id, "name": "reflectance"}}
        for kind, other_type in REQUEST_TYPES.items():
            if "reflectance_from" in other_type.model_fields:
                links[f"submit_{kind}"] = {"requestBody": {"reflectance_from": job_id}}
    return {operation: {"operationId": operation, **link} for operation, link in links.items()}


def describe_request_body(request_type: type[JobRequest], settings: ServerSettings) -> Schema:
    """Return the body of one kind's POST, with the choices that this server's settings allow."""
    schema = request_type.model_json_schema(ref_template=_REFERENCE_TEMPLATE)
    schema.pop("$defs", None)  # `create_component_schemas` includes them
    fields = schema["properties"]
    for name in JobRequest.model_fields:  # list the fields of every kind last
        fields[name] = fields.pop(name)
    if "model" in fields:
        fields["model"]["enum"] = list(settings.models)
    if not settings.webhook_hosts:
        del fields["callback_url"]

    files = {
        name: {"type": "string", "format": "binary", "description": upload.description}
        for name, upload in request_type.expand_uploads().items()
    }
    required_files = [name for name, upload in request_type.uploads.items() if upload.required]
    required_fields = schema.get("required", [])
    form_fields = {
        name: field if name in required_fields else _make_initially_empty(field)
        for name, field in fields.items()
    }
    named_files = {name: files.pop(name) for name in request_type.uploads}
    form = {
        "type": "object",
        "properties": named_files | form_fields | files,
        "required": required_files + required_fields,
        "additionalProperties": False,
    }
    encoding = {
        name: {"contentType": "application/json"} for name in list_json_fields(request_type)
    }
    content: Schema = {} if required_files else {"application/json": {"schema": schema}}
    content[MULTIPART] = {"schema": form, "encoding": encoding}
    return {"required": True, "content": content}


@cache
def list_json_fields(request_type: type[JobRequest]) -> tuple[str, ...]:
    """Return the fields that hold a list or an object, which a form carries as JSON text."""
    schema = request_type.model_json_schema()

    def accepts_json(field: Schema) -> bool:
        if "$ref" in field:
            field = schema["$defs"][field["$ref"].rpartition("/")[2]]
        choices = field.get("anyOf", []) + field.get("oneOf", [])
        return field.get("type") in _JSON_TYPES or any(map(accepts_json, choices))

    return tuple(name for name, field in schema["properties"].items() if accepts_json(field))


def create_component_schemas() -> Schema:
    """Return `Problem`, `JobList`, a job schema for each kind, and `Job` as their union."""
    schemas: Schema = {}
    job_models = map(_create_job_model, REQUEST_TYPES.values())
    models: list[type[BaseModel]] = [Problem, JobList, *job_models]
    for model in models:
        schema = model.model_json_schema(ref_template=_REFERENCE_TEMPLATE)
        schemas |= schema.pop("$defs", {}) | {model.__name__: schema}
    references = {kind: _refer_to(_get_job_schema_name(t)) for kind, t in REQUEST_TYPES.items()}
    schemas["Job"] = {
        "oneOf": list(references.values()),
        "discriminator": {
            "propertyName": "kind",
            "mapping": {kind: reference["$ref"] for kind, reference in references.items()},
        },
    }
    return schemas


def _create_job_model(request_type: type[JobRequest]) -> type[BaseModel]:
    literal: Any = Literal
    result_type: Any = request_type.result_type
    return create_model(
        _get_job_schema_name(request_type),
        __base__=Job,
        __doc__=f"A job of the kind `{request_type.kind}`.",
        kind=(literal[request_type.kind], ...),
        options=(request_type, Field(description=Job.model_fields["options"].description)),
        result=(result_type | None, Field(None, description="Set on success.")),
    )


def _get_job_schema_name(request_type: type[JobRequest]) -> str:
    return request_type.__name__.removesuffix("Request") + "Job"


def _refer_to(schema_name: str) -> Schema:
    return {"$ref": _REFERENCE_TEMPLATE.format(model=schema_name)}


def _make_initially_empty(field: Schema) -> Schema:
    """/docs fills a form with each field's example, else its default, else an invented value."""
    field = {key: value for key, value in field.items() if key != "examples"}
    if field.get("default") is not None:
        return field
    if field.get("type") == "array":
        return field | {"default": []}
    # A form has no null: an unset field is empty.
    choices = [{"const": ""} if c.get("type") == "null" else c for c in field.get("anyOf", [])]
    return field | {"anyOf": choices, "default": ""} if choices else field
