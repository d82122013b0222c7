"""Neutron loads each module here as an API extension."""
