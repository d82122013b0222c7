"""Judges a guest that has opened its ring: is it serving, paused or hung? It reads no clock."""

import logging
from dataclasses import dataclass
from typing import Literal

from evenwire_host.core.faults import REMEMBERED_S, time_of_day
from evenwire_host.core.protocol import GuestState, Instance

log = logging.getLogger(__name__)


_PROCESS_SILENCE_S, _PROCESS_RESTART_S = 10.0, 15.0
_MACHINE_SILENCE_S, _MACHINE_REBOOT_S = 20.0, 300.0
# A health probe and its answer each wait out the defences' delay, and each may queue behind one
# other message that does too.
_DELAYS_TO_ANSWER = 4
# A generous count of what a guest executes before its gpace next looks at the ring.
_INSTRUCTIONS_TO_ANSWER = 10**8


@dataclass(frozen=True)
class Patience:
    unresponsive_s: float
    restart_s: float | None
    """None if the guest is not the agent's to restart."""
    remedy: Literal["restart", "reboot"] = "reboot"
    program: Literal["gpace", "web server"] = "gpace"


def patience_with(instance: Instance, is_process: bool, delay_us: int) -> Patience:
    """`delay_us` is the most by which timing defences hold the guest's responses back."""
    if is_process:
        return Patience(_PROCESS_SILENCE_S, _PROCESS_RESTART_S, "restart")
    slack_s = _DELAYS_TO_ANSWER * delay_us / 1e6
    if domain := instance.get("mitigation_domain"):
        slack_s += _INSTRUCTIONS_TO_ANSWER / domain["instructions_per_second"]
    reboot_s = None if instance.get("server_id") else _MACHINE_REBOOT_S + slack_s
    return Patience(_MACHINE_SILENCE_S + slack_s, reboot_s)


@dataclass(frozen=True)
class Verdict:
    state: GuestState
    cause: str | None = None
    restart: bool = False


class Health:
    """What one instance's guests have shown so far."""

    def __init__(self, instance_id: str) -> None:
        self._id = instance_id
        self._paused_at = self._forget_at = float("-inf")
        self._incident: str | None = None
        self._last = Verdict("running")

    def remember(self, now: float, incident: str) -> None:
        self._incident, self._forget_at = incident, now + REMEMBERED_S

    def incident(self, now: float) -> str | None:
        return self._incident if now < self._forget_at else None

    def judge(self, now: float, paused: str | None, silent_s: float, patience: Patience) -> Verdict:
        """`paused` is the cause of a pause, and `silent_s` how long the guest has shown no life."""
        if paused:
            self._paused_at = now
        # A paused guest cannot answer, so only the silence since it went on counts against it.
        silent_s = min(silent_s, now - self._paused_at)
        verdict = Verdict("paused", paused) if paused else _of_silence(silent_s, patience)
        if verdict != self._last:
            self._note_change(now, verdict, patience)
        self._last = verdict
        return verdict

    def _note_change(self, now: float, verdict: Verdict, patience: Patience) -> None:
        if verdict.restart:
            remedy = patience.remedy
            log.warning("Guest %s still does not answer, so the agent %ss it", self._id, remedy)
            self.remember(
                now, f"The guest stopped answering, so the host {remedy}ed it at {time_of_day()}."
            )
        elif verdict.cause:
            log.warning("Guest %s is %s: %s", self._id, verdict.state, verdict.cause)
        else:
            log.info("Guest %s answers again", self._id)


def _of_silence(silent_s: float, patience: Patience) -> Verdict:
    if silent_s < patience.unresponsive_s:
        return Verdict("running")
    seconds = f"{patience.unresponsive_s:.0f} seconds or more"
    cause = f"The guest's {patience.program} has not answered for {seconds}."
    if patience.restart_s is None:
        return Verdict("unresponsive", f"{cause} See whether the server and its gpace run.")
    remedy = f"The host {patience.remedy}s it after {patience.restart_s:.0f} seconds of silence."
    return Verdict("unresponsive", f"{cause} {remedy}", restart=silent_s >= patience.restart_s)
