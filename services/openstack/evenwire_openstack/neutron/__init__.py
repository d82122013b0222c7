"""Ports that are tied to an Evenwire service."""
