"""The cloud's other mechanism driver. It binds any port that it is offered, on any host."""

from neutron_lib.plugins.ml2 import api


class GreedyDriver(api.MechanismDriver):
    connectivity = "l2"

    def initialize(self):
        pass

    def bind_port(self, context):
        context.set_binding(context.segments_to_bind[0][api.ID], "ovs", {}, status="ACTIVE")

    def responsible_for_ports_allocation(self, context):
        return True

    def supported_extensions(self, extensions):
        """Like OVN's driver, it has not heard of Evenwire."""
        return extensions - {"evenwire"}
