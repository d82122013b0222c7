"""Hosts reserved for OpenStack's servers."""
