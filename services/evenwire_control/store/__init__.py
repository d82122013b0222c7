"""Tenants' files, stored by hash."""
