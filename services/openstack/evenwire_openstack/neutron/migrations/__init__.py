"""The subproject `evenwire` of neutron-db-manage."""
