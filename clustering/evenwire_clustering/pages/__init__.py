"""Clusters of whole pages: their bundles, their shell, and what clicks between them reveal."""
