"""Random scenes, built and path-traced from a seed into G-buffers. Nothing here imports torch."""
