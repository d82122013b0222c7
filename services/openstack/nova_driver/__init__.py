"""Installed as nova.virt.evenwire, for `compute_driver = evenwire.LibvirtDriver`."""

from .driver import LibvirtDriver

__all__ = ["LibvirtDriver"]
