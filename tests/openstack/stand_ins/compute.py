"""nova-compute with one more fake driver: Nova's own, behind Evenwire's guard."""

from nova.cmd import compute  # First, as it chooses how Nova runs its threads.

# isort: split

from evenwire_openstack.nova.guard import Guard
from nova import exception
from nova.virt import fake


class Unlucky(fake.FakeDriverWithoutFakeNodes):
    def spawn(self, context, instance, *args, **kwargs):
        if "fail" in instance.metadata:
            raise exception.ComputeResourcesUnavailable(reason="the test asked for a failure")
        super().spawn(context, instance, *args, **kwargs)


class Guarded(Guard, Unlucky):
    pass


fake.Guarded = Guarded
compute.main()
