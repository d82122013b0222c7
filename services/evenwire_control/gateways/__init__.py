"""Gateways: what they route, the names that they serve, and what public readers spend there."""
