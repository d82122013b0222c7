"""HyPace tells a guest that hangs from one that is idle."""

import mmap
import signal
import struct

from tests.tunnel.rig import database, eventually, schedule

BOOTS, TO_GUEST_HEAD, TO_GUEST_TAIL = 12, 256, 384


def silence(rig, service):
    return rig.control.usage(service.name)["guest_silent_ms"]


def word(ring, at):
    return struct.unpack_from("Q", ring, at)[0]


def read_everything(ring):
    struct.pack_into("Q", ring, TO_GUEST_TAIL, word(ring, TO_GUEST_HEAD))


def test_an_idle_guest_that_is_stopped_falls_silent_until_it_runs_again(rig):
    service = rig.service(database([schedule(1)]), "unix:nowhere")
    ring = rig.enter_context(mmap.mmap(service.ring, 0))
    service.guest.send_signal(signal.SIGSTOP)
    eventually(lambda: silence(rig, service) > 100, "silence")
    written = word(ring, TO_GUEST_HEAD)
    eventually(lambda: silence(rig, service) > 200, "more silence")
    assert word(ring, TO_GUEST_HEAD) == written

    service.guest.send_signal(signal.SIGCONT)
    eventually(lambda: silence(rig, service) == 0, "a sign of life")
    assert not any(rig.counters(service).values())


def test_a_guest_that_has_answered_is_silent_even_if_a_gate_reads_for_it(rig):
    service = rig.service(database([schedule(1)]), "unix:nowhere")
    ring = rig.enter_context(mmap.mmap(service.ring, 0))
    eventually(lambda: silence(rig, service) == 0 and word(ring, 640), "an answer")
    service.guest.kill()
    service.guest.wait()
    eventually(lambda: read_everything(ring) or silence(rig, service) > 100, "silence")

    rig.guest(service, "unix:nowhere")
    eventually(lambda: silence(rig, service) == 0, "the new guest")


def test_a_guest_that_never_answers_lives_while_it_reads(rig):
    service = rig.service(database([schedule(1)]))
    ring = rig.enter_context(mmap.mmap(service.ring, 0))
    assert silence(rig, service) == 0
    struct.pack_into("I", ring, BOOTS, 1)
    eventually(lambda: silence(rig, service) > 50, "silence")
    read_everything(ring)
    assert silence(rig, service) == 0
