"""The numerical core. It takes and returns tensors, on whichever device they are."""
