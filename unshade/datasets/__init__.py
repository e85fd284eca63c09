"""Data sets of photos with ground-truth albedo or pairwise judgements."""
