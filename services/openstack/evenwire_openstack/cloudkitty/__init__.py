"""Evenwire's usage, for rating."""
