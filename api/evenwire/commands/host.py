"""Verbs that run on a host: its agent, and the probe."""

import json
import logging
import os
import re
import socket
from pathlib import Path
from typing import Annotated

import typer

from evenwire.commands import host_check
from evenwire.commands.host_config import ConfigFile, Reading
from evenwire.errors import UsageError
from evenwire_host.core import systemd
from evenwire_host.core.options import HypervisorKind, Options
from evenwire_host.core.protocol import Facts

app = typer.Typer(help="Run the host agent, or grade this host.", no_args_is_help=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]

_NAME = r"([A-Za-z0-9][A-Za-z0-9._-]{0,127})"
_IMAGE = re.compile(_NAME + r"=(unix:.+|\S+:[0-9]{1,5})")
_VM_IMAGE = re.compile(_NAME + r"=(.+)")
_ADDRESS = re.compile(r"\S+:([0-9]{1,5})")
_BRIDGE = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,14}")


def register(root: typer.Typer) -> None:
    host_check.register(app)
    root.add_typer(app, name="host")


@app.command()
def run(
    context: typer.Context,
    state: Annotated[
        Path, typer.Option(help="A private folder for the credential, schedules, keys and usage.")
    ],
    url: Annotated[
        str, typer.Option(envvar="EVENWIRE_URL", help="The control plane.")
    ] = "http://127.0.0.1:8470",
    join_token_file: Annotated[
        Path | None, typer.Option(help="Holds a join token. Or set EVENWIRE_JOIN_TOKEN.")
    ] = None,
    ca_file: Annotated[
        Path | None, typer.Option(envvar="EVENWIRE_CA_FILE", help="Trust only this CA.")
    ] = None,
    allow_http: Annotated[
        bool, typer.Option("--allow-http", help="Allow plain HTTP beyond loopback.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="Its name; the host name by default.")] = None,
    listen: Annotated[str, typer.Option(help="HyPace's UDP address.")] = Options.listen,
    advertise: Annotated[
        str | None, typer.Option(help="The HOST:PORT that clients use, if not --listen.")
    ] = None,
    image: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=UPSTREAM", help="Offer a process guest. Repeat for more."),
    ] = None,
    hypervisor: Annotated[
        HypervisorKind | None, typer.Option(help="Run virtual machines. qemu is emulation.")
    ] = None,
    vm_image: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=DIR", help="Offer a virtual machine. Repeat for more."),
    ] = None,
    machine_dir: Annotated[
        Path, typer.Option(readable=False, help="Holds each virtual machine's copy of its image.")
    ] = Options.machine_dir,
    libvirt_uri: Annotated[
        str, typer.Option(help="This host's libvirt, for kvm and qemu.")
    ] = Options.libvirt_uri,
    guest_bridge: Annotated[
        str | None, typer.Option(help="A bridge for the virtual machines that ask for a network.")
    ] = None,
    openstack: Annotated[
        bool, typer.Option("--openstack", help="Shape the servers that Nova runs here.")
    ] = False,
    threads: Annotated[int, typer.Option(min=1, help="HyPace's release threads.")] = 1,
    cpu: Annotated[
        list[int] | None, typer.Option(min=0, help="Pin a release thread. Repeat for each.")
    ] = None,
    hypace_user: Annotated[str | None, typer.Option(help="The user HyPace becomes.")] = None,
    gso: Annotated[bool, typer.Option(help="Send batches with UDP segmentation.")] = True,
    zone: Annotated[str, typer.Option(help="Its zone, for placement.")] = "",
    rack: Annotated[str, typer.Option(help="Its rack, for placement.")] = "",
    probe_seconds: Annotated[
        float, typer.Option(min=0.1, help="How long the probe loads a core.")
    ] = Options.probe_seconds,
    report_seconds: Annotated[
        float, typer.Option(min=0.1, max=3600, help="How often usage is sent.")
    ] = Options.report_seconds,
    rotate_days: Annotated[
        float, typer.Option(min=0.001, help="Rotate the credential at this age, or on SIGHUP.")
    ] = Options.rotate_days,
    config: ConfigFile = None,
    as_json: AsJson = False,
    gate: Annotated[
        bool, typer.Option("--gate", help="Offer mitigation domains, under QEMU's emulation.")
    ] = False,
    replica_listen: Annotated[
        str | None, typer.Option(help="With --gate: offer median timing, on this TCP HOST:PORT.")
    ] = None,
    replica_advertise: Annotated[
        str | None, typer.Option(help="The HOST:PORT that other hosts use, if not that one.")
    ] = None,
    blur_bits: Annotated[
        int | None,
        typer.Option(min=1, max=20, help="Offer time blurring, of at most this many bits."),
    ] = None,
    min_run_us: Annotated[
        int | None, typer.Option(min=100, max=500_000, help="Offer this minimum run time.")
    ] = None,
    min_run_cpu: Annotated[
        list[int] | None,
        typer.Option(min=0, help="A core on which guests take turns. Repeat for more."),
    ] = None,
) -> None:
    """Enrol, then run HyPace and guests as the control plane directs, until SIGTERM."""
    from evenwire_host import agent

    options = Options(
        url=url,
        state=state,
        name=name or socket.gethostname(),
        join_token=_join_token(join_token_file),
        ca_file=ca_file,
        allow_http=allow_http,
        listen=listen,
        advertise=advertise,
        images=dict(map(_image, image or [])),
        hypervisor=hypervisor,
        vm_images=dict(map(_vm_image, vm_image or [])),
        machine_dir=machine_dir,
        libvirt_uri=libvirt_uri,
        guest_bridge=guest_bridge,
        openstack=openstack,
        gate=gate,
        replica_listen=replica_listen,
        replica_advertise=replica_advertise,
        blur_bits=blur_bits,
        min_run_us=min_run_us,
        min_run_cpus=tuple(sorted(set(min_run_cpu or ()))),
        threads=threads,
        release_cpus=tuple(cpu or ()),
        hypace_user=hypace_user,
        gso=gso,
        zone=zone,
        rack=rack,
        probe_seconds=probe_seconds,
        report_seconds=report_seconds,
        rotate_days=rotate_days,
    )
    _check_machine_options(options)
    _check_replica_options(options)
    _check_blurring_options(options)
    _check_run_time_options(options)
    if isinstance(context.obj, Reading):  # `host check` wants the options, and no agent.
        context.obj.options = options
        return
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("evenwire_host").setLevel(logging.INFO)
    agent.run(options, _print_ready if as_json else _log_ready)


@app.command()
def probe(
    seconds: Annotated[float, typer.Option(min=0.1, help="How long to load a core.")] = 1.0,
    cpu: Annotated[int | None, typer.Option(min=0, help="The core to try.")] = None,
    as_json: AsJson = False,
) -> None:
    """Grade this host, and show the margins that HyPace would use on it."""
    from evenwire import display
    from evenwire_host.shaping import hypace

    measured = hypace.probe(seconds, cpu)
    if as_json:
        print(json.dumps(measured))
    else:
        display.console().print(display.details(measured))


def _join_token(file: Path | None) -> str | None:
    # Taken out of the environment, so that no child inherits it.
    from_environment = os.environ.pop("EVENWIRE_JOIN_TOKEN", "")
    token = (file.read_text("latin-1") if file else from_environment).strip()
    if not (token.isascii() and token.isprintable()):
        raise UsageError("The join token holds characters that no token has.")
    return token or None


def _image(option: str) -> tuple[str, str]:
    if not (parts := _IMAGE.fullmatch(option)):
        raise UsageError(f"--image {option!r} is not NAME=HOST:PORT or NAME=unix:PATH.")
    return parts[1], parts[2]


def _vm_image(option: str) -> tuple[str, Path]:
    if not (parts := _VM_IMAGE.fullmatch(option)):
        raise UsageError(f"--vm-image {option!r} is not NAME=DIR.")
    return parts[1], Path(parts[2])


def _check_machine_options(options: Options) -> None:
    if (options.vm_images or options.guest_bridge) and not (options.hypervisor or options.gate):
        raise UsageError(
            "--vm-image and --guest-bridge need --hypervisor kvm, qemu or xen, or --gate."
        )
    if twice := options.images.keys() & options.vm_images.keys():
        raise UsageError(f"Both --image and --vm-image offer {min(twice)}. Rename one.")
    if options.guest_bridge and not _BRIDGE.fullmatch(options.guest_bridge):
        raise UsageError(f"--guest-bridge {options.guest_bridge!r} is not an interface's name.")


def _check_replica_options(options: Options) -> None:
    if options.replica_listen and not options.gate:
        raise UsageError("--replica-listen needs --gate.")
    if options.replica_advertise and not options.replica_listen:
        raise UsageError("--replica-advertise needs --replica-listen.")
    for address in filter(None, (options.replica_listen, options.replica_advertise)):
        if not (parts := _ADDRESS.fullmatch(address)) or int(parts[1]) > 65535:
            raise UsageError(f"{address!r} is not HOST:PORT, as replicas need.")


def _check_blurring_options(options: Options) -> None:
    if options.blur_bits and (options.hypervisor != "qemu" or options.images or options.openstack):
        raise UsageError(
            "--blur-bits must reach every guest's clock, and only emulation allows that. It needs "
            "--hypervisor qemu, and neither --image nor --openstack."
        )


def _check_run_time_options(options: Options) -> None:
    if not (options.min_run_us or options.min_run_cpus):
        return
    if options.hypervisor == "xen":
        if options.min_run_cpus:
            raise UsageError("Xen keeps --min-run-us on every core. Leave out --min-run-cpu.")
    elif not (options.hypervisor and options.min_run_us and options.min_run_cpus):
        raise UsageError(
            "A minimum run time needs --hypervisor and --min-run-us, and but for Xen --min-run-cpu."
        )
    elif options.openstack:
        raise UsageError("The agent cannot keep Nova's servers off --min-run-cpu. Drop one option.")
    elif both := set(options.min_run_cpus) & set(options.release_cpus):
        raise UsageError(f"Both --cpu and --min-run-cpu name CPU {min(both)}. Give each its own.")


def _print_ready(host_id: str, facts: Facts) -> None:
    ready = {"host_id": host_id, "endpoint": facts["endpoint"], "grade": facts["probe"]["grade"]}
    print(json.dumps(ready), flush=True)
    systemd.notify_ready()


def _log_ready(host_id: str, facts: Facts) -> None:
    grade = "; ".join([facts["probe"]["grade"], *facts["probe"]["reasons"]])
    logging.getLogger("evenwire_host").info(
        "Shaping at %s as %s (%s)", facts["endpoint"], host_id, grade
    )
    systemd.notify_ready()
