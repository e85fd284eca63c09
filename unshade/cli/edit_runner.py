"""What the edit commands share: list the inputs, validate them, get the layers, edit and write."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import typer

from unshade import edits
from unshade.batch import find_photos
from unshade.choices import SUFFIXES, Format
from unshade.cli.report import print_stderr
from unshade.edits.options import EditOptions, SelectionOptions
from unshade.errors import ImageError, InputError, LimitError
from unshade.images import Limits, Photo, encode_photo, get_format, read_header, read_photo
from unshade.images.coordinates import require_inside
from unshade.images.limits import LAYER_LIMITS
from unshade.images.resample import require_same_shape
from unshade.images.write import require_format
from unshade.layers import LayerManifest, Layers, create_overwrite_policy
from unshade.options import DecomposeOptions

type Files = Mapping[str, Path]
type Render = Callable[[Layers, Layers | None, Files], bytes]


@dataclass(frozen=True)
class EditRunner:
    """Runs one command on a photo, a layer set, or a directory of either."""

    output: Path
    format: Format | None
    quality: int | None
    max_size: int | None
    decomposition: DecomposeOptions
    force: bool
    device: str | None
    limits: Limits

    def edit_images(self, source: Path, values: Mapping[str, Any], **files: Path | None) -> None:
        """Apply the `EditOptions` fields `values`, with the `files` of `unshade.edits.edit`."""
        format = self._get_format(source)
        options = EditOptions.of(**values, max_size=self.max_size)
        options.list_edits([name for name in ("mask", "swatch") if files.get(name)])

        def render(layers: Layers, light: Layers | None, paths: Files) -> bytes:
            inputs: dict[str, Any] = {**paths, "light": light, "limits": self._get_layer_limits()}
            return edits.edit(layers, options, **inputs).encode(format, quality=self.quality)

        self._run(source, files, list(options.iterate_points()), format, render)

    def select_materials(self, source: Path, options: SelectionOptions, mask: Path | None) -> None:
        """Write the selection as a grey image."""
        format = self._get_format(source)
        format = "png8" if format == "png" and self.format is None else format

        def render(layers: Layers, light: Layers | None, paths: Files) -> bytes:
            matte = edits.select(
                layers,
                **dict(options),
                mask=paths.get("mask"),
                max_size=self.max_size,
                limits=self._get_layer_limits(),
            )
            return encode_photo(Photo(matte), format, quality=self.quality, is_data=True)

        self._run(
            source, {"mask": mask}, [*options.points, *options.exclude_points], format, render
        )

    def _get_format(self, source: Path) -> Format:
        format = (self.format or "png") if source.is_dir() else get_format(self.output, self.format)
        require_format(format, quality=self.quality)
        return format

    def _get_layer_limits(self) -> Limits:
        return replace(self.limits, max_bytes=LAYER_LIMITS.max_bytes)

    def _run(
        self,
        source: Path,
        optional_files: Mapping[str, Path | None],
        points: list[tuple[float, float]],
        format: Format,
        render: Render,
    ) -> None:
        files = {name: path for name, path in optional_files.items() if path}
        directories = {name: path for name, path in files.items() if path.is_dir()}
        if directories and not source.is_dir():
            path = next(iter(directories.values()))
            raise InputError(f"{path} is a directory, but the input {source} is a single file.")
        indices = {name: _index_directory(path, self.output) for name, path in directories.items()}
        companions = [*files.values(), *(x for index in indices.values() for x in index.values())]
        sources = {Path(): source}
        if source.is_dir():
            excluded = {path.resolve() for path in companions}
            sources = _index_directory(source, self.output, excluded)
            if not sources:
                raise InputError(f"There is no photo or layer set in {source}.")
        policy = create_overwrite_policy([*sources.values(), *companions], self.force)

        def process_image(key: Path, output: Path) -> None:
            policy.check(output)
            paths = dict(files)
            for name, index in indices.items():
                if key not in index:
                    raise InputError(f"There is no {name} named {key}.* in {directories[name]}.")
                paths[name] = index[key]
            policy.write(output, render(*self._load_inputs(sources[key], paths, points), paths))
            print_stderr(f"Wrote {output}")

        if not source.is_dir():
            process_image(Path(), self.output)
            return
        failure_count = 0
        for key, path in sources.items():
            try:
                process_image(key, self.output / f"{key}{SUFFIXES[format]}")
            except InputError as error:
                failure_count += 1
                print_stderr(f"{path}: {str(error).removeprefix(f'{path}: ')}")
        if failure_count:
            print_stderr(f"{failure_count} of {len(sources)} failed.")
            raise typer.Exit(1)

    def _load_inputs(
        self, source: Path, files: Files, points: list[tuple[float, float]]
    ) -> tuple[Layers, Layers | None]:
        """Return the photo's layers and those of `light`. All validation precedes the model."""
        paths = [source, files["light"]] if "light" in files else [source]
        if all(map(_is_manifest_path, paths)):
            for path in paths:
                self._require_same_decomposition(path)
        # Points refer to the full size, so the photo is then reduced only after it is decomposed.
        own, *others = (self._read(path, None if points else self.max_size) for path in paths)
        require_inside(points, own.size)
        for other in others:
            require_same_shape("photo to take the light from", other.size, own.size)
        for name in files.keys() - {"light"}:
            with _prefix_errors(files[name]):
                size = read_header(files[name], self._get_layer_limits())[1:]
            if name != "swatch":
                require_same_shape(name, size, own.size)
        return self._decompose(own), self._decompose(others[0]) if others else None

    def _require_same_decomposition(self, path: Path) -> None:
        """Refuse `--model`, `--shading` and `--linear` unless the layers were made with them."""
        manifest = LayerManifest.read(path)
        stored = {"model": manifest.model, **manifest.origin.get("options", {})}
        for name in sorted(self.decomposition.model_fields_set):
            expected = str(stored.get(name, DecomposeOptions.model_fields[name].default))
            if Path(str(getattr(self.decomposition, name))).name != Path(expected).name:
                raise InputError(
                    f"--{name} applies when a photo is decomposed, and {path} was made with "
                    f"{name}={expected}. Leave it out, or give the photo instead of the .json."
                )

    def _read(self, path: Path, max_size: int | None) -> Photo | Layers:
        with _prefix_errors(path):
            if _is_manifest_path(path):
                return Layers.load(path)
            linear = self.decomposition.linear
            return read_photo(path, linear=linear, max_size=max_size, limits=self.limits)

    def _decompose(self, source: Photo | Layers) -> Layers:
        if isinstance(source, Layers):
            return source
        from unshade.pipeline import run_decomposition  # saved layers need no torch

        return run_decomposition(source, self.decomposition, device=self.device).layers


def _is_manifest_path(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _index_directory(
    directory: Path, output_directory: Path, excluded: set[Path] | None = None
) -> dict[Path, Path]:
    """Return relative stem → layer set or image. A photo's layer set stands in for the photo."""
    manifests = {
        path: manifest
        for path in sorted(directory.rglob("[!.]*.json"))
        if not path.parent.name.startswith(".") and (manifest := LayerManifest.find(path))
    }
    decomposed = {path.parent / str(x.origin.get("name")) for path, x in manifests.items()}
    photos = [path for path in find_photos(directory, output_directory) if path not in decomposed]
    index: dict[Path, Path] = {}
    for path in (*manifests, *photos):
        if not (excluded and path.resolve() in excluded):
            stem = path.relative_to(directory).with_suffix("")
            keys = (stem if number == 1 else Path(f"{stem}-{number}") for number in count(1))
            index[next(key for key in keys if key not in index)] = path
    return index


@contextmanager
def _prefix_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (ImageError, LimitError) as error:
        raise type(error)(f"{path}: {error}") from None
