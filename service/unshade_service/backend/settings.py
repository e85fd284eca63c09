"""The operator's settings. Each is the environment variable UNSHADE_<NAME>."""

import base64
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from unshade.choices import MAX_MB, MAX_MEGAPIXELS
from unshade_models.names import BUILT_IN
from unshade_service.backend.errors import SetupError

_DAY_SECONDS = 24 * 3600

Seconds = Annotated[float, Field(gt=0, le=1e10)]  # so that a date plus a duration is a valid date
Megabytes = Annotated[float, Field(ge=0, le=1e12)]


class ServerSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="UNSHADE_", env_ignore_empty=True, allow_inf_nan=False, frozen=True
    )

    redis_url: str = Field(
        pattern=r"^(redis|rediss|unix)://",
        repr=False,
        description="`redis://`, `rediss://` or `unix://`. Redis 6.2 or later, or Valkey; not "
        "Redis Cluster. Without it, `serve` runs a private server.",
    )
    store_url: str = Field(
        pattern=r"^(file://(localhost)?/|s3://).",
        description="`file:///directory` or `s3://bucket/prefix`. Without it, `serve` uses its "
        "data directory.",
    )

    api_keys: Annotated[list[SecretStr], NoDecode] = Field(
        [], description="Bearer keys, separated by commas."
    )
    allow_keyless: bool = Field(
        False, description="Allow listening beyond loopback, and any host name, without keys."
    )
    webhook_hosts: Annotated[list[str], NoDecode] = Field(
        [],
        description="The hosts that `callback_url` may name, as `HOST` or `HOST:PORT`, separated "
        "by commas. Without any, callbacks are off.",
    )
    webhook_secret: SecretStr | None = Field(
        None, description="`whsec_` and a base64 key, with which callbacks are signed."
    )

    max_upload_mb: Megabytes = Field(
        MAX_MB, gt=0, description="For each file, enforced as it streams in."
    )
    max_megapixels: float = Field(
        MAX_MEGAPIXELS, gt=0, le=1e6, description="For each image, checked from its header."
    )
    max_queued: int = Field(
        1000,
        gt=0,
        description="Queued jobs of all keys. Past it, only a key with no queued job may submit.",
    )
    max_queued_per_key: int = Field(250, gt=0, description="Queued jobs of one key.")
    max_stored_mb_per_key: Megabytes = Field(
        50_000, gt=0, description="Uploads and results of one key, until deleted or expired."
    )
    min_free_mb: Megabytes = Field(
        500,
        description="Free space that a directory store leaves on its file system, but at most 5% "
        "of that.",
    )
    max_connections: int = Field(500, gt=0, description="Open connections of each API process.")
    idle_timeout_seconds: Seconds = Field(
        60, description="How long a client may stall in the middle of a request or a response."
    )
    api_processes: int | None = Field(
        None,
        gt=0,
        description="API processes that share the port. By default 1, but under `serve` with a "
        "GPU one for every 4 CPU cores.",
    )

    models: Annotated[dict[str, str], NoDecode] = Field(
        {"default": "default"},
        description="More models to offer: `zhou2015,ours=/weights/ours.safetensors`. "
        "`default=PATH` replaces the default.",
    )
    face_dictionary: Path | None = Field(
        None, description="A face dictionary for the workers, which also enables the face routes."
    )
    device: str | None = Field(
        None,
        pattern=r"^(cpu|cuda(:\d+)?)$",
        description="`cpu`, `cuda` or `cuda:N`. By default a GPU, if one is usable.",
    )
    workers: int | None = Field(
        None,
        gt=0,
        description="Worker processes, which take the GPUs in turn and share the CPU cores. By "
        "default 1 on a CPU; with GPUs one for every 4 cores, from 1 to 4 per GPU.",
    )
    worker_concurrency: int | None = Field(
        None,
        gt=0,
        description="Jobs that each worker holds at once, to overlap decoding, solving and "
        "encoding. By default 1 on a CPU and 3 on a GPU.",
    )
    source_cache_mb: Megabytes = Field(
        400, description="Decoded layers that each worker keeps for repeated edits of one photo."
    )
    heartbeat_file: Path | None = Field(
        None, description="A live worker touches this file, for health checks."
    )

    job_ttl_seconds: Seconds = Field(
        _DAY_SECONDS, description="How long a job and its files are kept after it ends."
    )
    job_timeout_seconds: Seconds = Field(
        300,
        description="For one attempt. Keep containers' grace periods above this plus the lease.",
    )
    queue_timeout_seconds: Seconds = Field(
        _DAY_SECONDS, description="How long a job may wait for a worker."
    )
    lease_seconds: Seconds = Field(
        10, ge=1, description="How long a worker may be silent before it loses its job."
    )
    store_timeout_seconds: Seconds = Field(
        120, description="For sending one 5 MB part of a file to S3."
    )
    store_retries: int = Field(
        8,
        ge=0,
        le=20,
        description="How often a job is retried when the store fails, after 1, 2, 4, … seconds.",
    )

    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="`debug` also logs probes and scrapes."
    )

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """Read the environment. An override that is None leaves its variable in force."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})
        except ValidationError as error:
            # The values stay out of the message: they hold keys and passwords.
            messages = (f"UNSHADE_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
            raise SetupError("; ".join(messages) + ". See docs/operations.md.") from None

    @field_validator("api_keys", "webhook_hosts", mode="before")
    @classmethod
    def _split_list(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("device", "log_level", mode="before")
    @classmethod
    def _ignore_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("webhook_hosts")
    @classmethod
    def _validate_hosts(cls, hosts: list[str]) -> list[str]:
        for host in hosts:
            if not re.fullmatch(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?", host, re.ASCII | re.I):
                raise ValueError("expected HOST or HOST:PORT, with no scheme, path or wildcard")
        return [host.lower() for host in hosts]

    @field_validator("webhook_secret")
    @classmethod
    def _validate_secret(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if secret is not None:
            decode_webhook_secret(secret)
        elif info.data.get("webhook_hosts"):
            raise ValueError("required with UNSHADE_WEBHOOK_HOSTS")
        return secret

    @field_validator("models", mode="before")
    @classmethod
    def _parse_models(cls, value: Any) -> Any:
        """Turn `zhou2015,ours=/weights/ours.safetensors` into name → what to load."""
        if not isinstance(value, str):
            return value
        models = {"default": "default"}
        for entry in filter(str.strip, value.split(",")):
            name, _, weights = (part.strip() for part in entry.partition("="))
            if not (re.fullmatch(r"[\w.-]+", name) and (weights or name in BUILT_IN)):
                raise ValueError(f"{entry!r} is neither NAME=PATH nor one of {', '.join(BUILT_IN)}")
            models[name] = weights or name
        return models


def decode_webhook_secret(secret: SecretStr) -> bytes:
    """Return the HMAC key in a Standard Webhooks secret. Raises `ValueError` if it has none."""
    encoded = secret.get_secret_value().strip().removeprefix("whsec_").rstrip("=")
    if not re.fullmatch(r"[A-Za-z0-9+/]{2,}", encoded) or len(encoded) % 4 == 1:
        raise ValueError("expected whsec_ and a base64 key: whsec_$(openssl rand -base64 32)")
    return base64.b64decode(encoded + "==")
