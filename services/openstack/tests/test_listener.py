"""What the listener makes of notifications that Nova's own code writes."""

from queue import SimpleQueue
from unittest import mock
from uuid import uuid4

import pytest
from nova import context, exception, test
from nova.compute import utils

from evenwire_openstack.nova.listener import Endpoint


class TestEndpoint(test.NoDBTestCase):
    def _clear_attrs(self):
        """Nova would delete pytest's attributes with its own."""

    def test_a_refused_live_migration_is_looked_at(self):
        server_id, heard = str(uuid4()), SimpleQueue()
        spec = {"instance_properties": {"uuid": server_id}}
        with pytest.raises(exception.NoValidHost) as raised:
            raise exception.NoValidHost(reason="")
        refusal = raised.value
        with mock.patch("nova.rpc.get_versioned_notifier") as notifier:
            self.flags(notification_format="versioned", group="notifications")
            utils.notify_about_compute_task_error(
                context.get_admin_context(), "migrate_server", server_id, spec, "active", refusal
            )
        sent = notifier.return_value.error.call_args.kwargs
        Endpoint(heard).error({}, "conductor", sent["event_type"], sent["payload"], {})
        assert heard.get_nowait() == server_id
