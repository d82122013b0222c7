"""Nova, Neutron and CloudKitty plugins for Evenwire; see docs/openstack.md."""
