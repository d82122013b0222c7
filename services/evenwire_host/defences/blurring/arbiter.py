"""Loads the plugin into every guest, and tells hyblur who may ask, and for how long."""

import itertools
import logging
import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace

from evenwire_host.core.errors import HostError
from evenwire_host.core.options import Options
from evenwire_host.core.protocol import Instance
from evenwire_host.defences import plugins
from evenwire_host.defences.blurring import board, self_test
from evenwire_host.defences.blurring.budget import Budgets
from evenwire_host.defences.enforcer import Enforcer
from evenwire_host.guests import wishes
from evenwire_host.guests.machines.hypervisor import Domain, passable_folder
from evenwire_host.guests.machines.libvirt import Libvirt
from evenwire_host.shaping.usage import Count

log = logging.getLogger(__name__)

_ADD, _REPORT, _REMOVE, _SETTLE = range(1, 5)


@dataclass
class _Asker:
    number: int
    instance: Instance
    ring_fd: int
    """Kept open for a restarted hyblur, since the ring's file is removed before its release."""


class Blurring:
    names = (wishes.TIME_BLURRING,)

    def __init__(self, libvirt: Libvirt, options: Options, count: Count) -> None:
        folder = passable_folder(options.machine_dir.absolute())
        plugin = board.install_plugin(folder, plugins.plugin("blur"))
        self_test.check(libvirt.emulator, plugin)
        board_path = board.find_or_make(folder)
        self._plugin_option = self_test.plugin_option(plugin, board_path)
        self._options = ("--board", str(board_path), "--cap", str(options.blur_bits))
        self._libvirt = libvirt
        self._count = count
        self._budgets = Budgets(options.state)
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._askers: dict[str, _Asker] = {}
        self._hyblur: Enforcer | None = None

    def prepare(self, instance: Instance, domain: Domain) -> Domain:
        return replace(domain, plugin=self._plugin_option)

    def adopt(self, survivors: Mapping[str, Instance]) -> None:
        for name in survivors:
            if self._plugin_option not in self._libvirt.extra_arguments(name):
                raise HostError(
                    f"{name} started without blurring, so its clock would stay precise. Stop it "
                    "before you add --blur-bits."
                )
        with self._lock:
            for name, instance in survivors.items():
                if asker := self._asker(instance, name):
                    self._askers[instance["id"]] = asker
            self._running()

    def enforce(self, instance: Instance, name: str) -> None:
        with self._lock:
            hyblur = self._running()
            if asker := self._asker(instance, name):
                self._askers[instance["id"]] = asker
                self._add(hyblur, asker)

    def tend(self, instance: Instance) -> None:
        with self._lock:
            if asker := self._askers.get(instance["id"]):
                asker.instance = instance
                self._account(self._running(), _REPORT, asker)
                self._budgets.save()

    def release(self, instance_id: str) -> None:
        with self._lock:
            if instance_id in self._askers:
                hyblur, asker = self._running(), self._askers.pop(instance_id)
                os.close(asker.ring_fd)
                self._account(hyblur, _REMOVE, asker)
                self._budgets.save()

    def _asker(self, instance: Instance, name: str) -> _Asker | None:
        if wishes.TIME_BLURRING not in wishes.wanted(instance):
            return None
        ring = self._libvirt.ring(name)
        return _Asker(next(self._numbers), instance, ring.open()) if ring else None

    def _running(self) -> Enforcer:
        """Return hyblur, starting it if need be.

        A new one changes no clock until it has been given every guest, so that no request in force
        lapses.
        """
        if self._hyblur and self._hyblur.alive():
            return self._hyblur
        if self._hyblur:
            log.warning("hyblur ended; starting it again")
            self._hyblur.kill()
        self._hyblur = hyblur = Enforcer("hyblur", *self._options)
        try:
            for asker in self._askers.values():
                self._add(hyblur, asker)
            hyblur.order(_SETTLE)
        except HostError:
            hyblur.kill()
            raise
        return hyblur

    def _add(self, hyblur: Enforcer, asker: _Asker) -> None:
        hyblur.order(_ADD, asker.number, self._budgets.left(asker.instance), fd=asker.ring_fd)

    def _account(self, hyblur: Enforcer, verb: int, asker: _Asker) -> None:
        instance = asker.instance
        used = hyblur.order(verb, asker.number, self._budgets.left(instance))
        self._count(instance["service_id"], {"blurred_ms": self._budgets.spend(instance, used)})
