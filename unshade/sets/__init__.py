"""Consistent reflectance across photos of one scene, or frames of one video.

Each photo is first solved alone. This package computes a correction to its working-size log
reflectance, which the pipeline adds before upsampling, so the layers still multiply back.
"""
