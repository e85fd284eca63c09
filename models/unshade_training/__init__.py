"""Rendering training scenes, and training the networks."""
