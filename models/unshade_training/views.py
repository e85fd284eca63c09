"""Training data from the G-buffers that `unshade render` writes, even while it still runs."""

import os
from collections import deque
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from unshade_models.decoder import STRIDE
from unshade_training.batches import CANVAS_MARGIN, TrainingBatch, photograph_canvas
from unshade_training.painting import TexturePainter
from unshade_training.rendering.formats import TEXTURE_BANK_FILE, VIEWS_DIRECTORY
from unshade_training.splits import hash_files, is_held_out, split_by_scene
from unshade_training.synthesis import CanvasSynthesiser

CROP_FRACTION = 6 / 7  # of a view's side: 384 of the default 448 pixels
GPU_MEMORY_FRACTION = 0.68
CPU_BUFFER_BYTES = 2 << 30
RESCAN_EVERY = 25  # steps
MAX_VIEWS_PER_STEP = 4


def list_views(directory: Path) -> list[Path]:
    """Return the view files in the output `directory` of `unshade render`, by name."""
    view_directory = directory / VIEWS_DIRECTORY
    names = sorted(os.listdir(view_directory)) if view_directory.is_dir() else []  # noqa: PTH208
    return [view_directory / name for name in names if name.endswith(".safetensors")]


def get_scene_name(view_path: Path) -> str:
    return view_path.name.rpartition("-")[0]


def read_view(path: Path, device: torch.device) -> dict[str, Tensor]:
    """Return a view file's tensors, each with a leading batch axis of one."""
    return {name: tensor[None] for name, tensor in load_file(path, str(device)).items()}


class ViewSource:
    """Keeps as many views as fit in a ring buffer on `device`, and cycles through the others."""

    has_geometry = True

    def __init__(self, directory: Path, batch_size: int, device: torch.device) -> None:
        self._directory, self._batch_size, self._device = directory, batch_size, device
        paths, self._validation_paths = split_by_scene(list_views(directory), get_scene_name)
        self._validation_scenes = set(map(get_scene_name, self._validation_paths))
        self.digest = hash_files([directory / TEXTURE_BANK_FILE])
        painter = TexturePainter(directory / TEXTURE_BANK_FILE, device)
        self._synthesiser = CanvasSynthesiser(painter, device)

        example = load_file(paths[0])
        crop_size = int(example["log_depth"].shape[-1] * CROP_FRACTION) // STRIDE * STRIDE
        self._canvas_size = crop_size + CANVAS_MARGIN
        budget: float = CPU_BUFFER_BYTES
        if device.type == "cuda":
            budget = GPU_MEMORY_FRACTION * torch.cuda.mem_get_info(device)[0]
        self._capacity = max(1, int(budget // sum(x.nbytes for x in example.values())))
        self._buffer = {
            name: torch.empty(self._capacity, *x.shape, dtype=x.dtype, device=device)
            for name, x in example.items()
        }
        self._filled_count = torch.zeros((), dtype=torch.int64, device=device)
        self._paths, self._pending = set(paths), deque[Path]()
        self._loaded_count = 0
        on_cpu = device.type != "cuda"
        self._create_canvas = torch.compile(self._synthesiser.create_canvas, disable=on_cpu)
        self._photograph = torch.compile(photograph_canvas, disable=on_cpu)

    def load_views(self, step: int, rng: np.random.Generator) -> None:
        if step % RESCAN_EVERY == 0:
            self._find_new_views()
        is_first = self._loaded_count == 0
        if is_first or (not self._pending and len(self._paths) > self._capacity):
            paths = sorted(self._paths)
            self._pending = deque(paths[index] for index in rng.permutation(len(paths)))
        limit = 1 if self._loaded_count >= self._capacity else MAX_VIEWS_PER_STEP
        for _ in range(min(len(self._pending), self._capacity if is_first else limit)):
            for name, tensor in load_file(self._pending.popleft()).items():
                self._buffer[name][self._loaded_count % self._capacity] = tensor
            self._loaded_count += 1
        self._filled_count.fill_(min(self._loaded_count, self._capacity))

    def create_batch(self) -> TrainingBatch:
        slots = torch.randint(2**31, (self._batch_size,), device=self._device) % self._filled_count
        views = {name: tensor[slots] for name, tensor in self._buffer.items()}
        return self._photograph(self._create_canvas(views, self._canvas_size))

    def create_validation_batches(self) -> list[TrainingBatch]:
        views = (read_view(path, self._device) for path in self._validation_paths)
        return [
            photograph_canvas(self._synthesiser.create_canvas(v, self._canvas_size)) for v in views
        ]

    def _find_new_views(self) -> None:
        for path in list_views(self._directory):
            if path not in self._paths:
                scene = get_scene_name(path)
                if not (is_held_out(scene) or scene in self._validation_scenes):
                    self._paths.add(path)
                    self._pending.append(path)
