"""Instances: which hosts they go on, and how they move."""
