"""The networks, their weights and their downloads. Imports no other unshade package."""
