"""The solver's parameters."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SolverConfig:
    """Parameters that are tuned to the scores of one architecture."""

    learned_unary: bool
    """Refine the network's reflectance estimate. Otherwise, fit flat levels to the photo."""
    superpixel_size: int
    """The side of a superpixel, in pixels of a working photo of `WORKING_PIXELS`."""
    spatial_bandwidth: float
    """Scores decay as exp(−(distance / spatial_bandwidth)²), with distance in photo diagonals."""
    eigenvalue_threshold: float
    """The Nyström approximation suppresses eigenvalues of a smaller magnitude."""
    affinity_exponent: float
    """The power to which `same` scores are raised, which separates similar materials."""
    label_count: int
    unary_weight: float
    same_weight: float
    order_weight: float
    """The weight of the `darker` and `brighter` terms."""
    same_truncation: float
    """The difference in log reflectance beyond which the `same` penalty is constant."""
    order_margin: float
    """The difference in log reflectance that satisfies `darker` and `brighter`."""
    mean_field_iterations: int
    data_weight: float
    """The weight in IRLS of the CRF's levels, relative to the smoothness of the shading."""
    huber_delta: float
    """Log shading differences below this have a quadratic cost in IRLS."""
    linear_iterations: int
    """Iterations of the linear solver in each IRLS round."""
