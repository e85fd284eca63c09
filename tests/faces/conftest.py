import pytest
import torch

from unshade.faces import train
from unshade.faces.synthetic import render_faces


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def faces():
    """8 subjects × 3 poses × 5 lights."""
    all_faces = render_faces(8, seed=5)
    _, pose, light = all_faces.cells.T
    return all_faces.select((pose % 2 == 1) & (light < 5))


@pytest.fixture(scope="session")
def grid(faces):
    return faces.crops.view(*faces.counts, *faces.shape).numpy()


@pytest.fixture(scope="session")
def dictionary(faces):
    return train(faces, device="cpu")
