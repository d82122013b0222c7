"""Celery, which carries job IDs to workers and nothing else."""

import logging
from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery
from kombu.exceptions import OperationalError

from evenwire_control.core.config import Config
from evenwire_control.core.errors import SetupError

TASK = "evenwire.run_job"

# Embedded, sender and worker share a process, and a restart recovers every job from its row.
_IN_MEMORY = {
    "broker_url": "memory://localhost",
    "broker_transport_options": {"polling_interval": 0.05},
    # With a prefetch limit, this transport stalls for seconds between messages.
    "worker_prefetch_multiplier": 0,
}

log = logging.getLogger(__name__)


class Broker:
    def __init__(self, config: Config) -> None:
        self.celery = Celery("evenwire", set_as_current=False, fixups=[])
        self.celery.conf.update(
            task_default_queue="evenwire",
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            broker_channel_error_retry=True,
        )
        self.celery.conf.update(_redis(config.broker_url) if config.broker_url else _IN_MEMORY)

    def send(self, job_id: str) -> None:
        """Tell a worker of a job. If that fails, the sweep sends it again from its row."""
        try:
            self.celery.send_task(TASK, args=[job_id])
        except OperationalError as error:
            log.warning("The broker did not take job %s: %s", job_id, error)


def _redis(url: str) -> dict[str, object]:
    if not url.startswith(("redis://", "rediss://", "redis+socket://")):
        raise SetupError("EVENWIRE_BROKER_URL must look like redis://HOST:PORT/NUMBER.")
    return {
        "broker_url": _verifying(url) if url.startswith("rediss://") else url,
        "broker_transport_options": {
            # Rows recover lost jobs. With acknowledgements kept in Redis, one that fails there
            # would hold its worker's only slot for ever.
            "ack_emulation": False,
            "max_retries": 0,
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
        },
        # A worker takes a message only with a process free, so no job queues behind a long one.
        "task_acks_late": True,
        "worker_prefetch_multiplier": 1,
    }


def _verifying(url: str) -> str:
    """Kombu checks no certificate unless the URL says so. The operator's own options still hold."""
    parts = urlsplit(url)
    given = dict(parse_qsl(parts.query))
    options = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"} | given
    if options["ssl_cert_reqs"] in ("none", "CERT_NONE"):
        options["ssl_check_hostname"] = "false"
    elif options["ssl_cert_reqs"] not in ("required", "CERT_REQUIRED", "optional", "CERT_OPTIONAL"):
        raise SetupError("In EVENWIRE_BROKER_URL, ssl_cert_reqs must be required or none.")
    return parts._replace(query=urlencode(options)).geturl()
