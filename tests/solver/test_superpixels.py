import torch

from unshade.solver.superpixels import compute_superpixels


def create_two_materials(device):
    y, x = torch.meshgrid(torch.arange(45), torch.arange(61), indexing="ij")
    side = (x + 0.6 * y > 40).float().to(device)
    return side.expand(3, -1, -1) * 2, torch.ones_like(side)


def test_interpolate_preserves_edges(device):
    image, weight = create_two_materials(device)
    nodes = compute_superpixels(image, weight, 7)
    assert nodes.area.sum() == weight.numel()
    torch.testing.assert_close(nodes.interpolate(nodes.average(image)), image, atol=0.05, rtol=0)


def test_find_borders_counts_adjacent_included_pixels(device):
    image, weight = create_two_materials(device)
    weight[:9] = 0
    nodes = compute_superpixels(image, weight, 7)
    edges, lengths = nodes.find_borders()
    index = nodes.index[9:]
    assert lengths.sum() == (index.diff(dim=0) != 0).sum() + (index.diff(dim=1) != 0).sum()
    assert (nodes.area[edges[:, lengths > 0]] > 0).all()
