"""Virtual machines, under libvirt or Xen."""
