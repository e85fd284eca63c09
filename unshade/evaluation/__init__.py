"""The paper's experiments (§4). Nothing that serves a photo imports this package."""
