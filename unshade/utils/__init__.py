"""Helpers that are independent of images and models."""
