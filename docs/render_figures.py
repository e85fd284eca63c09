"""Render the images in the docs and on the editor's start screen, with the installed model.

python docs/render_figures.py readme
python docs/render_figures.py examples
python docs/render_figures.py swatches
python docs/render_figures.py layers OUTPUT.jpg PHOTO...
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import typer
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy.ndimage import gaussian_filter

import unshade
from unshade.edits import edit
from unshade.edits.options import EditOptions
from unshade.images.colour import to_srgb

DOCS_DIRECTORY = Path(__file__).parent
STATIC_DIRECTORY = DOCS_DIRECTORY.parent / "service/unshade_service/api/static"
PANEL_WIDTH, THUMBNAIL_WIDTH, GAP = 480, 360, 4
JPEG_OPTIONS: dict[str, Any] = {"quality": 80, "optimize": True, "progressive": True}

README_PHOTO = STATIC_DIRECTORY / "examples/coffee.jpg"
README_EXAMPLES = {"Recoloured": "recolour-product", "Relit": "relight"}
SWATCH_SIZE = 512

app = typer.Typer(add_completion=False, help=__doc__)
decompose = cache(unshade.decompose)


def convert_to_image(linear: np.ndarray) -> Image.Image:
    return Image.fromarray(to_srgb(linear))


def render_edit(path: Path, options: dict[str, Any], **inputs: Any) -> Image.Image:
    """Apply the API's `options` to the photo at `path`. `inputs` are `light` or `swatch`."""
    return convert_to_image(edit(decompose(path), EditOptions(**options), **inputs).multiply())


def read_examples() -> list[dict[str, Any]]:
    return json.loads((STATIC_DIRECTORY / "examples/examples.json").read_text(encoding="utf-8"))


def render_example(example: dict[str, Any]) -> Image.Image:
    """Return the result of one of the editor's examples."""
    inputs = {}
    if example["tool"] == "light-transfer":
        inputs = {"light": decompose(STATIC_DIRECTORY / example["file"])}
    elif example["tool"] == "retexture":
        inputs = {"swatch": STATIC_DIRECTORY / example["file"]}
    return render_edit(STATIC_DIRECTORY / example["photo"], example["options"], **inputs)


def render_layers(path: Path) -> list[Image.Image]:
    """Return the photo, its reflectance and its shading."""
    layers = decompose(path)
    arrays = layers.reflectance * layers.shading, layers.reflectance, layers.shading / layers.scale
    return [convert_to_image(array) for array in arrays]


def draw_label(image: Image.Image, text: str) -> None:
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(image.width // 24)
    left, _, right, _ = draw.textbbox((0, 0), text, font, anchor="lm")
    padding = image.width // 48
    x, y = 2 * padding, 2.5 * padding
    box = x + left - padding, y - 1.6 * padding, x + right + padding, y + 1.6 * padding
    draw.rounded_rectangle(box, radius=1.6 * padding, fill="#1d1d1f")
    draw.text((x, y), text, "white", font, anchor="lm")


def save_grid(rows: list[list[Image.Image]], path: Path) -> None:
    """Save the images at PANEL_WIDTH each, with white gaps between them."""

    def render_panel(image: Image.Image) -> np.ndarray:
        size = PANEL_WIDTH, PANEL_WIDTH * image.height // image.width
        panel = np.asarray(image.resize(size, Image.Resampling.LANCZOS))
        return np.pad(panel, [(0, GAP), (0, GAP), (0, 0)], constant_values=255)

    grid = np.vstack([np.hstack([render_panel(image) for image in row]) for row in rows])
    Image.fromarray(grid[:-GAP, :-GAP]).save(path, subsampling=0, **JPEG_OPTIONS)


@app.command("layers")
def save_layers_figure(output: Path, photos: list[Path]) -> None:
    """One row for each photo: the photo, its reflectance and its shading."""
    save_grid([render_layers(photo) for photo in photos], output)


@app.command("readme")
def save_readme_figure() -> None:
    """docs/layers.jpg: one photo split, recoloured and relit."""
    panels = dict(
        zip(("Photo", "Reflectance", "Shading"), render_layers(README_PHOTO), strict=True)
    )
    normals = (decompose(README_PHOTO).scene.normals + 1) * 127.5
    panels["Normals"] = Image.fromarray(normals.astype(np.uint8)).resize(panels["Photo"].size)
    examples = {example["name"]: example for example in read_examples()}
    panels |= {label: render_example(examples[name]) for label, name in README_EXAMPLES.items()}
    images = list(panels.values())
    for label, image in zip(panels, images, strict=True):
        draw_label(image, label)
    save_grid([images[:3], images[3:]], DOCS_DIRECTORY / "layers.jpg")


@app.command("examples")
def save_example_thumbnails() -> None:
    """Each example's thumbnail: the photo on the left, and its edit on the right."""
    directory = STATIC_DIRECTORY / "examples"
    for example in read_examples():
        path = STATIC_DIRECTORY / example["photo"]
        before, after = (
            ImageOps.fit(image, (THUMBNAIL_WIDTH, THUMBNAIL_WIDTH), Image.Resampling.LANCZOS)
            for image in (render_edit(path, {}), render_example(example))
        )
        middle = THUMBNAIL_WIDTH // 2
        after.paste(before.crop((0, 0, middle, THUMBNAIL_WIDTH)))
        after.paste("white", (middle - 1, 0, middle + 1, THUMBNAIL_WIDTH))
        after.save(directory / "thumbnails" / f"{example['name']}.jpg", **JPEG_OPTIONS)


@app.command("swatches")
def save_swatches() -> None:
    """The editor's tileable swatches, from noise and grids."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:SWATCH_SIZE, :SWATCH_SIZE]

    def create_noise(sigma: float | tuple[float, float]) -> np.ndarray:
        noise = gaussian_filter(rng.normal(size=x.shape), sigma, mode="wrap")
        return (noise - noise.mean()) / noise.std()

    def modulate(colour: list[float], log_gain: np.ndarray) -> np.ndarray:
        return np.exp(log_gain)[..., None] * colour

    def lay_units(colour, rows, columns, stagger, spread, grain, joint_colour, joint_width=2):
        row = y * rows // SWATCH_SIZE
        shifted = (x + (stagger * row * SWATCH_SIZE / columns).astype(int)) % SWATCH_SIZE
        levels = rng.normal(0, spread, (rows, columns))[row, shifted * columns // SWATCH_SIZE]
        joints = np.minimum(y % (SWATCH_SIZE // rows), shifted % (SWATCH_SIZE // columns))
        texture = modulate(colour, levels + grain[(y + 37 * row) % SWATCH_SIZE, x])
        return np.where(joints[..., None] < joint_width, joint_colour, texture)

    fibres = 0.06 * create_noise((0.8, 25)) + 0.06 * create_noise((4, 50))
    clouds = create_noise(40) + 0.3 * create_noise(12) + 0.08 * create_noise(3)
    veins = -0.7 * np.exp(-12 * np.abs(clouds)) + 0.04 * clouds
    terrazzo = modulate([0.66, 0.63, 0.57], 0.03 * create_noise(1))
    for colour in ([0.4, 0.16, 0.09], [0.1, 0.12, 0.12], [0.5, 0.4, 0.25], [0.8, 0.8, 0.76]):
        coverage = (6 * (create_noise(3.5) - 1.6)).clip(0, 1)[..., None]
        terrazzo += coverage * (colour - terrazzo)
    weave = 0.15 * np.sin(np.pi * x / 4) * np.sin(np.pi * y / 4) + 0.15 * create_noise(0.8)
    swatches = {
        "oak": lay_units([0.45, 0.27, 0.12], 8, 1, 0.375, 0.1, fibres, [0.15, 0.08, 0.04], 1),
        "walnut": lay_units([0.16, 0.075, 0.035], 16, 2, 0.44, 0.2, 1.5 * fibres, [0.03] * 3, 1),
        "marble": modulate([0.74, 0.73, 0.71], veins),
        "tiles": lay_units([0.2, 0.21, 0.22], 4, 4, 0, 0.08, 0.05 * clouds, [0.5] * 3),
        "terrazzo": terrazzo,
        "brick": lay_units(
            [0.3, 0.09, 0.05], 16, 4, 0.5, 0.2, 0.1 * create_noise(1), [0.45] * 3, 4
        ),
        "ceramic": lay_units([0.07, 0.3, 0.33], 8, 8, 0, 0.12, 0.03 * clouds, [0.7] * 3, 3),
        "wool": modulate([0.33, 0.31, 0.28], weave),
    }
    for name, linear in swatches.items():
        convert_to_image(linear).save(STATIC_DIRECTORY / f"swatches/{name}.jpg", **JPEG_OPTIONS)


if __name__ == "__main__":
    app()
