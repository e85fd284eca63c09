"""The default model at a chosen precision, whatever this processor would pick."""

import torch

from unshade.registry import load_module
from unshade_models.default import DefaultNetwork
from unshade_models.weights import DEFAULT_WEIGHTS


def load_default_network(precision):
    return DefaultNetwork(load_module(DEFAULT_WEIGHTS), "", "", torch.device("cpu"), precision)
