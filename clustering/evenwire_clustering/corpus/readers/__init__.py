"""Readers of the forms in which people have a corpus. Each yields entries."""
