"""Backups, and restores that revive nothing that was revoked."""
