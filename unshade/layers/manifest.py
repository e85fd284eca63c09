"""A layer set on disk: the manifest `<stem>.json`, and the files that it lists."""

import hashlib
import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from unshade.errors import InputError
from unshade.options import format_validation_error
from unshade.utils.files import write_atomically
from unshade.utils.overwrite import OverwritePolicy
from unshade_models.downloads import compute_sha256

LAYERS_VERSION = 1
MAX_MANIFEST_BYTES = 4_000_000
MAX_FILE_NAME_LENGTH = 255


def _validate_file_name(name: str) -> str:
    if Path(name).name != name or name in ("", "..") or "\0" in name:
        raise ValueError("expected the name of a file in the manifest's directory")
    if len(name.encode(errors="surrogateescape")) > MAX_FILE_NAME_LENGTH:
        raise ValueError(f"expected at most {MAX_FILE_NAME_LENGTH} bytes")
    return name


FileWriter = Callable[[Callable[[str], BinaryIO]], None]
"""Writes files, given a function that opens one by a name such as `shading.png`."""
FileName = Annotated[str, AfterValidator(_validate_file_name)]
FiniteFloat = Annotated[float, Field(allow_inf_nan=False)]


@dataclass(frozen=True, kw_only=True)
class LayerManifest:
    """What a reader needs to multiply a layer set back, and what a batch needs to resume."""

    version: int = LAYERS_VERSION
    scale: Annotated[FiniteFloat, Field(gt=0)]
    """linear(photo) = linear(reflectance) × linear(shading) × scale"""
    width: Annotated[int, Field(gt=0)]
    height: Annotated[int, Field(gt=0)]
    encoding: str
    """`srgb` or `linear`"""
    depth_range: tuple[FiniteFloat, FiniteFloat] | None = None
    """The depths that black and white stand for in a PNG `depth` layer."""
    model: str
    model_version: str
    files: Mapping[str, FileName] = field(default_factory=dict)
    """File names by role: `reflectance`, `shading`, `scene`, `preview` and the extra layers."""
    sha256: Mapping[FileName, str] = field(default_factory=dict)
    """Digests by file name, including files that earlier runs left under this stem. Empty in
    manifests that predate the field."""
    timings: Mapping[str, float] = field(default_factory=dict)
    origin: Mapping[str, Any] = field(default_factory=dict)
    """The photo and options that the command made the layers from."""

    @classmethod
    def read(cls, path: Path) -> "LayerManifest":
        """Read and validate the manifest at `path`. Raises `InputError` for any other file."""
        try:
            with path.open("rb") as file:
                values = json.loads(file.read(MAX_MANIFEST_BYTES))
            require_known_version(str(values["version"]))
            manifest = _MANIFEST_ADAPTER.validate_python(values)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except ValidationError as error:
            reason = format_validation_error(error)
        except (ValueError, LookupError, TypeError, RecursionError):
            reason = "expected a JSON object with a version"
        else:
            if {"reflectance", "shading"} <= manifest.files.keys():
                return manifest
            reason = "files: expected reflectance and shading"
        raise InputError(f"{path} is not a manifest written by `unshade decompose` ({reason}).")

    @classmethod
    def find(cls, path: Path) -> "LayerManifest | None":
        """Return the manifest at `path`, or None if there is no valid one."""
        with suppress(InputError, OSError):
            return cls.read(path) if path.is_file() else None
        return None

    def encode(self) -> bytes:
        """Return the JSON file. Its `checksum` covers the other fields, which reveals an edit."""
        values = asdict(self)
        values["checksum"] = _compute_checksum(values)
        return json.dumps(values, indent=2).encode() + b"\n"


_MANIFEST_ADAPTER = TypeAdapter(LayerManifest)


def _compute_checksum(values: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def require_known_version(version: str) -> None:
    """Raise `InputError` unless this release reads layers of format `version`."""
    if version != str(LAYERS_VERSION):
        raise InputError(
            f"These layers have format version {version[:20]!r}, and this unshade reads version "
            f"{LAYERS_VERSION}. Upgrade unshade, or decompose the photo again."
        )


def create_overwrite_policy(inputs: Iterable[Path], force: bool = False) -> OverwritePolicy:
    """Return a policy that protects `inputs`, and the layers and photo of each manifest in them."""
    paths, photo_hashes = list(inputs), set()
    for path in [path for path in paths if path.suffix.lower() == ".json"]:
        if manifest := LayerManifest.find(path):
            paths += [path.parent / name for name in manifest.files.values()]
            photo_hashes.add(str(manifest.origin.get("sha256")))
    return OverwritePolicy(paths, force, photo_hashes)


@dataclass(frozen=True)
class LayerSet:
    """The files `<stem>.json` and `<stem>-*` in `directory`.

    A write stages its manifest and files in a hidden directory and then renames them, the manifest
    last. After an interruption, the staged manifests identify the files that were already renamed.
    """

    directory: Path
    stem: str

    @property
    def manifest_path(self) -> Path:
        return self.directory / f"{self.stem}.json"

    @property
    def staging_directory(self) -> Path:
        return self.directory / f".{self.stem}.staging"

    def read_manifests(self) -> list[LayerManifest]:
        """Return the set's manifest, if it is valid, and then those of interrupted writes."""
        paths = [self.manifest_path, *sorted(self.staging_directory.glob("*.manifest"))]
        return [manifest for path in paths if (manifest := LayerManifest.find(path))]

    def check_overwrite(self, names: Iterable[str], policy: OverwritePolicy) -> None:
        """Raise `InputError` unless `policy` allows the manifest and each `<stem>-<name>`."""
        output_hashes = self._collect_output_hashes()
        for path in (self.manifest_path, *(self.directory / f"{self.stem}-{n}" for n in names)):
            policy.check(path, output_hashes[path.name])

    def stage_manifest(self, manifest: LayerManifest) -> Path:
        """Record that the files with `manifest`'s digests are output, until a write completes."""
        data = manifest.encode()
        path = self.staging_directory / f"{hashlib.sha256(data).hexdigest()}.manifest"
        write_atomically(path, data)
        return path

    def write(
        self, write_files: FileWriter, manifest: LayerManifest, policy: OverwritePolicy
    ) -> None:
        """Write each file as `<stem>-<name>`, and then `manifest`, if `policy` allows them all."""
        try:
            names = self._stage_files(write_files)
            self.check_overwrite(names, policy)
            self._commit(names, manifest)
        except OSError as error:
            raise InputError(f"Cannot write {self.manifest_path}: {error.strerror}.") from None
        finally:
            if not any(self.staging_directory.glob("*.manifest")):
                self.remove_staging_directory()
        self.remove_staging_directory()

    def remove_staging_directory(self) -> None:
        shutil.rmtree(self.staging_directory, ignore_errors=True)

    def _stage_files(self, write_files: FileWriter) -> list[str]:
        names: list[str] = []
        self.staging_directory.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:

            def open_file(name: str) -> BinaryIO:
                names.append(name)
                return stack.enter_context((self.staging_directory / name).open("wb"))

            write_files(open_file)
        return names

    def _commit(self, names: list[str], manifest: LayerManifest) -> None:
        digests = {
            name: digest
            for earlier in reversed(self.read_manifests())
            for name, digest in earlier.sha256.items()
            if (self.directory / name).is_file()
        }
        digests |= {f"{self.stem}-{x}": compute_sha256(self.staging_directory / x) for x in names}
        files = {Path(name).stem: f"{self.stem}-{name}" for name in names}
        manifest = replace(manifest, files=files, sha256=digests)
        self.stage_manifest(manifest)
        write_atomically(self.staging_directory / "new.json", manifest.encode())
        # The previous manifest must not describe a mix of old and new files.
        if previous := LayerManifest.find(self.manifest_path):
            self.stage_manifest(previous)
        self.manifest_path.unlink(missing_ok=True)
        for name in names:
            (self.staging_directory / name).replace(self.directory / f"{self.stem}-{name}")
        (self.staging_directory / "new.json").replace(self.manifest_path)

    def _collect_output_hashes(self) -> defaultdict[str, set[str]]:
        hashes = defaultdict[str, set[str]](set)
        for manifest in self.read_manifests():
            for name, digest in manifest.sha256.items():
                hashes[name].add(digest)
        if LayerManifest.find(self.manifest_path):
            data = self.manifest_path.read_bytes()
            values = json.loads(data)
            checksum = values.pop("checksum", None)  # absent from manifests without digests
            if checksum in (None, _compute_checksum(values)):
                hashes[self.manifest_path.name].add(hashlib.sha256(data).hexdigest())
        return hashes


def write_bytes(files: Mapping[str, bytes], open_file: Callable[[str], BinaryIO]) -> None:
    """With `files` bound, this is the `FileWriter` of files that are already encoded."""
    for name, data in files.items():
        open_file(name).write(data)


def save_layers(
    directory: Path,
    stem: str,
    files: Mapping[str, bytes],
    manifest: LayerManifest,
    force: bool = False,
) -> Path:
    """Write `files` as the layer set `stem` in `directory`, and return the manifest's path.

    Raises `InputError` if that would replace anything but unmodified layers, unless `force`.
    """
    layer_set = LayerSet(directory, stem)
    layer_set.write(partial(write_bytes, files), manifest, OverwritePolicy(force=force))
    return layer_set.manifest_path
