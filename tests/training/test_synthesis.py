import io

import numpy as np
import pytest
import torch
from PIL import Image

import unshade
from unshade.utils.overwrite import OverwritePolicy
from unshade_training import synthesis
from unshade_training.batches import align_pairs
from unshade_training.camera import simulate_jpeg
from unshade_training.dense import DenseTask
from unshade_training.export import export_photos
from unshade_training.loop import Schedule, train
from unshade_training.painting import TexturePainter
from unshade_training.rendering.formats import UV_SCALE, Lighting, TextureBank, View
from unshade_training.views import ViewSource, list_views, read_view

SIZE = 64
CPU = torch.device("cpu")


def write_sphere_view(path, lighting=Lighting.STUDIO):
    """A sphere on an empty background, under three lights from its right."""
    x, y = np.meshgrid(np.linspace(-1, 1, SIZE), np.linspace(1, -1, SIZE))
    inside = np.hypot(x, y) < 0.95
    normals = np.stack([x, y, np.sqrt((0.95**2 - x**2 - y**2).clip(0))]) / 0.95 * inside
    light = (1 + normals[0]) * inside
    materials = np.zeros((256, 6), np.float32)
    materials[1] = 0, 0.5, 0.5, 0.5, 0, 1
    View(
        diffuse=np.tile(light, (3, 3, 1, 1)).astype(np.float16),
        specular=np.tile(normals[2] ** 30, (3, 1, 1)).astype(np.float16),
        normals=np.rint(127 * normals).astype(np.int8),
        log_depth=np.zeros((SIZE, SIZE), np.float16),
        material=np.tile(inside, (4, 1, 1)).astype(np.uint8),
        uv=np.tile((np.stack([x, y])[:, None] + 1) * UV_SCALE, (1, 4, 1, 1)).astype(np.int16),
        baked_albedo=np.zeros((3, SIZE, SIZE), np.uint8),
        materials=materials,
        info=np.array([lighting, 0, 30], np.float32),
    ).save(path)


@pytest.fixture
def rendered(tmp_path):
    texels = np.random.default_rng(0).integers(120, 220, (1, 4, 4, 3), np.uint8)
    entries = np.array([[[0, 0.4, 0.4, 0.4, 2]]], np.float32)
    TextureBank(texels, entries).save(tmp_path / "textures.safetensors")
    for lighting in Lighting:
        write_sphere_view(tmp_path / "views" / f"sphere{lighting}-v0.safetensors", lighting)
    torch.manual_seed(0)
    return tmp_path


def test_canvas_normals_follow_flips_and_rolls(rendered, monkeypatch):
    """On a sphere, a normal's x rises with the column alone, and its y falls with the row alone."""
    monkeypatch.setattr(synthesis, "MAX_ROLL", 0.6)
    painter = TexturePainter(rendered / "textures.safetensors", CPU)
    view = {k: torch.cat(32 * [v]) for k, v in read_view(list_views(rendered)[0], CPU).items()}
    canvas = synthesis.CanvasSynthesiser(painter, CPU).create_canvas(view, 48)
    normals = canvas.geometry[:, :2, 16:32, 16:32]
    (x_by_column, y_by_column), (x_by_row, y_by_row) = (
        normals.diff(dim=axis).mean((2, 3)).T for axis in (3, 2)
    )
    assert (x_by_column > 0.015).all()
    torch.testing.assert_close(y_by_row, -x_by_column, atol=1e-3, rtol=0)
    assert torch.cat([y_by_column, x_by_row]).abs().max() < 1e-3


def test_batch_shows_one_textured_albedo_under_two_lightings(rendered):
    source = ViewSource(rendered, 16, CPU)
    source.load_views(0, np.random.default_rng(0))
    batch = source.create_batch()
    assert all(tensor.isfinite().all() for tensor in batch)
    torch.testing.assert_close(*align_pairs(batch.albedo))
    assert not torch.allclose(*align_pairs(batch.photos), atol=0.05)
    assert batch.albedo[..., 16:32, 16:32].std((2, 3)).mean() > 0.02
    facing = batch.geometry[:, 2:3]
    assert batch.specular_fraction[facing > 0.99].mean() > 0.3
    assert batch.specular_fraction[facing < 0.7].mean() < 0.01


def test_view_source_loads_views_that_appear_during_training(rendered):
    source, rng = ViewSource(rendered, 32, CPU), np.random.default_rng(0)
    source.load_views(0, rng)
    assert source.create_batch().geometry[:, 5].max() > 0
    view = View.load(list_views(rendered)[0])
    view.materials[:, 5] = 0
    view.save(rendered / "views" / "matte-v0.safetensors")
    source.load_views(25, rng)
    assert source.create_batch().geometry[:, 5].amax((1, 2)).min() == 0


def test_simulated_jpeg_error_is_close_to_libjpeg():
    pixels = np.random.default_rng(0).normal(128, 20, (64, 64, 1)).repeat(3, 2).astype(np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=75)
    expected = (np.asarray(Image.open(file), float) - pixels).std()
    image = torch.tensor(pixels / 255).float().movedim(2, 0)[None]
    error = 255 * (simulate_jpeg(image, torch.full((1, 1, 1, 1), 0.5)) - image).std()
    assert error.item() == pytest.approx(expected, rel=0.25)


def test_training_on_views_improves_normals_and_the_weights_load(rendered, device, monkeypatch):
    monkeypatch.setattr("unshade_models.backbone.get_token_grid", lambda *_: (3, 3))
    schedule, output = Schedule(12, 1, 0.004, save_every=6), rendered / "mine.safetensors"
    task = DenseTask(rendered, None, schedule, str(device))
    initial = task.validate(output)["normal degrees"]
    with torch.compiler.set_stance("force_eager"):  # compiling takes minutes
        *_, last = train(task, schedule, output, OverwritePolicy())
    assert last.validation["normal degrees"] < 0.8 * initial
    assert np.isfinite(unshade.decompose(np.ones((8, 8, 3), np.uint8), model=output).shading).all()


def test_exported_photos_can_be_scored_against_their_albedo(rendered, evaluate):
    export_photos(rendered, 0)
    assert len(list((rendered / "images").iterdir())) == 4 * len(Lighting)
    assert evaluate(rendered, "--only", "flat")["scores"]["flat"]["log_rmse"] > 0
