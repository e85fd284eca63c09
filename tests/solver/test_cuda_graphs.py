"""What graph capture requires of the solve, checked on a CPU; and the graph cache, on a GPU."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

import unshade
from tests.support.images import create_disc_alpha, create_photo
from tests.support.skips import NO_CUDA
from unshade.registry import SOLVER_CONFIGS, load_model, warm_up
from unshade.solver import cuda_graphs
from unshade.solver.cuda_graphs import EAGER_RUNS, GraphCache, get_graph_cache
from unshade.solver.guided_upsample import UpsampledLayers
from unshade.solver.shading_model import ShadingModel, iterate_fit_stages
from unshade.solver.solve import iterate_solver_stages
from unshade_models.decoder import SurfaceDecoder
from unshade_models.default import DefaultAnalysis, DefaultNetwork
from unshade_models.surface import Surface

MAX_SOLVER_OPERATIONS = 900
"""After the network, without views."""
MAX_FIT_OPERATIONS = 170
# These copy a constant from the host, or read a status back, even on fake tensors.
HOST_OPERATIONS = {"lift_fresh", "_local_scalar_dense", "_linalg_check_errors", "_linalg_eigh"}

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason=NO_CUDA)


class OperationCounter(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts, self.kernel_count = Counter(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.counts[function.overloadpacket.__name__] += 1
        self.kernel_count += not function.is_view and function.namespace == "aten"
        return function(*args, **kwargs or {})


@pytest.fixture(scope="module", params=["shipped", "surface"])
def network(request):
    if request.param == "shipped":
        return load_model("default", "cpu")
    return DefaultNetwork(SurfaceDecoder(), "", "", torch.device("cpu"))


def test_solve_runs_on_fake_tensors_within_operation_budget(network):
    with torch.no_grad(), FakeTensorMode(allow_non_fake_inputs=True), OperationCounter() as counter:
        linear, mask = torch.empty(3, 341, 512), torch.empty(341, 512, dtype=torch.bool)
        config = SOLVER_CONFIGS[network.architecture]
        stages = iterate_solver_stages(network, config, (), linear, mask)
        next(stages)
        network_count = counter.kernel_count
        *_, outputs = stages
    assert outputs["log_reflectance"].shape == linear.shape
    assert not HOST_OPERATIONS & counter.counts.keys()
    assert counter.kernel_count - network_count < MAX_SOLVER_OPERATIONS


@pytest.mark.parametrize("has_holes", [False, True])
def test_shading_fit_runs_on_fake_tensors_within_operation_budget(has_holes):
    with FakeTensorMode(), OperationCounter() as counter:
        linear, mask = torch.empty(3, 341, 512), torch.empty(341, 512, dtype=torch.bool)
        (outputs,) = iterate_fit_stages(has_holes, False, linear, mask, linear, linear[:1])
    assert outputs["planes"].shape == (5, 343, 514)
    assert not HOST_OPERATIONS & counter.counts.keys()
    assert counter.kernel_count < MAX_FIT_OPERATIONS * (1 + 2 * has_holes)


def test_warm_up_leaves_results_unchanged(device):
    network, photo = load_model("default", str(device)), create_photo()
    before = unshade.decompose(photo, model=network).encode()
    warm_up(network)
    assert unshade.decompose(photo, model=network).encode() == before


@requires_cuda
@pytest.mark.parametrize("has_alpha", [False, True])
def test_cuda_replay_matches_eager_run(has_alpha):
    width = 200 + has_alpha
    photos = [create_photo(width, 150, lamp=lamp) for lamp in (0.2, 0.8)]
    if has_alpha:
        photos = [np.dstack([photo, create_disc_alpha(width, 150)]) for photo in photos]
    cache = get_graph_cache(torch.device("cuda", torch.cuda.current_device()))
    capture_count = len(cache)
    eager = [unshade.decompose(photo, device="cuda").encode() for photo in photos]
    assert len(cache) == capture_count
    replayed = [unshade.decompose(photo, device="cuda").encode() for photo in photos * 2]
    assert len(cache) == capture_count + 2
    assert replayed == eager * 2


@requires_cuda
def test_cuda_results_do_not_depend_on_other_threads_or_on_eviction(monkeypatch):
    photos = [create_photo(96 + 8 * (i % 3), 80, lamp=i / 6) for i in range(6)]

    def encode(photo):
        return unshade.decompose(photo, device="cuda").encode()

    expected = [encode(photo) for photo in photos]
    monkeypatch.setattr(cuda_graphs, "MAX_CAPTURES", 5)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(encode, photos * 8)) == expected * 8


@requires_cuda
def test_cuda_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cuda_graphs, "MAX_CAPTURES", 3)
    cache, sizes = GraphCache(torch.device("cuda", 0)), []

    def double(x):
        yield {"y": 2 * x}

    for length in range(1, 9):
        for value in range(EAGER_RUNS + 2):
            (outputs,) = cache.run(length, double, torch.full((length,), value, device="cuda"))
            assert outputs["y"].tolist() == [2 * value] * length
        sizes.append(len(cache))
    assert (min(sizes), max(sizes)) == (1, 3)


@requires_cuda
@pytest.mark.parametrize("options", [{}, {"tileable": True}, {"shading": "grey"}])
def test_cuda_matches_cpu(options):
    photo = create_photo(700, 500)
    cpu, cuda = (unshade.decompose(photo, device=name, **options) for name in ("cpu", "cuda"))
    assert np.abs(np.log(cuda.reflectance / cpu.reflectance)).mean() < 0.02


def test_solve_and_upsampling_keep_every_tensor_on_input_device():
    """The meta device rejects host operands as a GPU does."""
    meta = torch.device("meta")
    linear, mask = torch.empty(3, 60, 80, device=meta), torch.empty(60, 80, dtype=bool, device=meta)
    features, half = linear.new_empty(13, 15, 20), linear[:1, ::2, ::2]
    surface = Surface(half.expand(3, -1, -1), half, half, half, linear[:1])
    analysis = DefaultAnalysis(linear, features, features[:1], surface)
    network = SimpleNamespace(analyse=lambda _: analysis)
    *_, solved = iterate_solver_stages(network, SOLVER_CONFIGS["surface"], (), linear, mask)
    inputs = linear, mask, solved["log_reflectance"], solved["specular"]
    (fitted,) = iterate_fit_stages(True, True, *inputs)
    model = ShadingModel(fitted["planes"], black=1e-4, noise=0.01, ceiling=2.0)
    strips = UpsampledLayers(create_photo(160, 120), model, False).compute_strips(slice(0, 50))
    assert [(strip.device, strip.shape) for strip in strips] == [(meta, (3, 50, 160))] * 2
