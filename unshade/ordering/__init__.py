"""A globally consistent order of reflectance from noisy comparisons (§2.2).

The graph cut and the linear program give the same levels. `unshade.order` uses the graph cut,
which is faster and reports progress.
"""
