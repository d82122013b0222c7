"""Releases: published content, each with its schedule set, and the job that makes them."""
