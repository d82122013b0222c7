"""Celery workers: processes of their own in production, threads of the API when embedded."""

import ctypes
import signal
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from celery import signals

from evenwire_control.core.broker import TASK
from evenwire_control.core.plane import ControlPlane
from evenwire_control.jobs import jobs
from evenwire_control.worker import upkeep

if TYPE_CHECKING:
    from evenwire_control.worker.runner import Runner

_EMBEDDED_THREADS = 2
_PR_SET_PDEATHSIG = 1


def run(plane: ControlPlane, processes: int, ready_file: Path | None = None) -> None:
    """Work until SIGTERM, which lets running jobs finish."""
    _register(plane)
    # A forked process must open its own connections.
    plane.database.drop_connections()
    signals.setup_logging.connect(_keep_logging)
    signals.worker_process_init.connect(_die_with_parent)
    # The pool's processes sweep, because this one forks, and a fork must not copy running threads.
    signals.worker_process_init.connect(lambda **_details: upkeep.start(plane), weak=False)
    if ready_file:
        # Try making the file now, because Celery would hide a failure in its signal handler.
        # Removing it also clears one that an earlier run left.
        ready_file.touch()
        ready_file.unlink()
        signals.worker_ready.connect(lambda **_details: ready_file.touch(), weak=False)
    worker = plane.broker.celery.Worker(
        concurrency=processes, quiet=True, without_mingle=True, without_gossip=True
    )
    worker.start()


def start_embedded(plane: ControlPlane) -> None:
    """Work on threads until the process ends."""
    _register(plane)
    if not plane.database.is_postgresql:
        with plane.write() as scope:
            jobs.take_back_all(scope)
    worker = plane.broker.celery.WorkController(
        pool="threads", concurrency=_EMBEDDED_THREADS, without_mingle=True, without_gossip=True
    )
    threading.Thread(target=worker.start, name="worker", daemon=True).start()
    upkeep.start(plane)


def _register(plane: ControlPlane) -> None:
    # Pool threads find the task through Celery's default application.
    plane.broker.celery.set_default()

    @cache
    def runner() -> "Runner":
        # NumPy and scikit-learn take a while to load, and the API is ready sooner without them.
        from evenwire_control.worker.runner import Runner

        return Runner(plane)

    @plane.broker.celery.task(name=TASK, shared=False, lazy=False)
    def run_job(job_id: str) -> None:
        runner().run(job_id)


def _keep_logging(**_details: object) -> None:
    """Celery leaves logging alone if anything listens to this signal."""


def _die_with_parent(**_details: object) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
