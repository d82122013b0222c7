"""Hosts: how they join, what they offer, and their messages."""
