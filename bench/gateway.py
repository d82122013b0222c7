"""One gateway core: idle readers, relaying beside nginx, and a greedy address.

Writes build/bench/gateway.json. The relay has the last core, and all else has the others.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench import tunnel
from bench.gateway_readers import IdleReader
from bench.mirror import enter_own_namespace, ip
from bench.tunnel import BUILD, PAGE, PROGRAMS, ROOT, footprint, one_schedule, run
from evenwire.demo.site import find_nginx
from evenwire_host.core import programs
from tests.gateway.authority import self_signed
from tests.gateway.ends import trusting
from tests.support.gateway import Gateway, free_ports, lone_gateway, route
from tests.support.ports import free_port
from tests.support.traffic import get
from tests.tunnel.rig import PATIENCE_S, Rig, Service, await_port, eventually, program

LOAD = BUILD / "gateway-load"
*OTHER_CORES, RELAY_CORE = sorted(os.sched_getaffinity(0))
ON_RELAY_CORE = ["taskset", "--cpu-list", str(RELAY_CORE)]
ARRIVING_AT_ONCE = 8
STREAMS = 16
GREEDY_CONNECTIONS = 100
GREEDY_ADDRESS = "127.0.0.2"

NGINX = """\
load_module /usr/lib/nginx/modules/ngx_stream_module.so;
daemon off; master_process off; pid pid; error_log stderr crit;
events {{ worker_connections 1024; }}
stream {{
    proxy_buffer_size 64k;
    server {{
        listen 127.0.0.1:{port} ssl; proxy_pass {host};
        ssl_protocols TLSv1.3; ssl_certificate {certificate}; ssl_certificate_key {key};
    }}
    server {{ listen 127.0.0.1:{port} udp rcvbuf=4m sndbuf=4m; proxy_pass {host}; }}
}}
"""


@contextmanager
def new_rig() -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        yield rig


def start_gateway(rig: Rig, service: dict[str, Any], *options: object) -> Gateway:
    """It has TLS, and its default limits. Its certificate is `certificate.pem`, in the rig."""
    certificate, key = self_signed(rig.folder, f"DNS:localhost,IP:127.0.0.1,IP:{GREEDY_ADDRESS}")
    options += ("--cert-file", certificate, "--key-file", key, "--sync-interval=1s")
    ports, state = free_ports("https", "udp"), rig.folder / "gateway"
    gateway = lone_gateway(state, [service], *options, ports=ports, wrapper=ON_RELAY_CORE)
    return rig.enter_context(gateway)


def public_site(rig: Rig) -> tuple[Service, dict[str, Any]]:
    """HyPace and nginx, with one page. Return the service and its route."""
    (rig.folder / "page").write_bytes(os.urandom(PAGE))
    service = rig.service(one_schedule(PAGE, 50, 20_000), rig.nginx(rig.folder))
    rig.publish(service)
    names = ["localhost", "127.0.0.1", GREEDY_ADDRESS]
    return service, route(service.service_key, [rig.endpoint], service.public, names)


def idle(count: int) -> dict[str, Any]:
    """Each reader has TLS, a WebSocket and a live tunnel, and must still be answered afterwards."""
    with new_rig() as rig:
        gateway = start_gateway(rig, public_site(rig)[1])
        trust = trusting(cafile=rig.folder / "certificate.pem")
        _, empty = footprint(gateway.process.pid, 1)

        def arrive(number: int) -> IdleReader:
            return rig.enter_context(IdleReader(gateway.https, f"127.1.{number % 250}.1", trust))

        with ThreadPoolExecutor(ARRIVING_AT_ONCE) as threads:
            readers = list(threads.map(arrive, range(count)))
        eventually(lambda: gateway.metric("host_sockets") == 0, "every link to rest")
        percent, resident = footprint(gateway.process.pid)
        held, tunnels = gateway.metric("flows"), rig.control.status()["tunnels"]
        sample = readers[:: max(count // 500, 1)]
        return {
            "readers": held,
            "tunnels": tunnels,
            "cpu_percent": percent,
            "resident_mb": resident / 1e6,
            "kb_a_reader": (resident - empty) / count / 1e3,
            "answered_share": statistics.mean(reader.is_answered() for reader in sample),
        }


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def relayed(pid: int, way: str, endpoint: str | None, seconds: int) -> dict[str, float]:
    began, before = time.monotonic(), cpu_seconds(pid)
    gbps = int(run(LOAD, "read", way, endpoint, STREAMS, seconds)) * 8 / seconds / 1e9
    return {"gbps": gbps, "core_share": (cpu_seconds(pid) - before) / (time.monotonic() - began)}


def relaying(seconds: int) -> dict[str, dict[str, float]]:
    """The same cells and acknowledgements, between the same two programs.

    Over WebSocket they are a public reader's, and are charged. nginx has TCP behind it there.
    """
    with new_rig() as rig:
        host, port = f"127.0.0.1:{free_port()}", free_port()
        assert programs.first_line(rig.spawn(LOAD, "host", host, checked=False), PATIENCE_S)
        service = route(bytes(32), [host], (bytes(16), bytes(32), bytes(32)))
        gateway = start_gateway(rig, service, "--address-mbits=1e6")
        files = {"certificate": rig.folder / "certificate.pem", "key": rig.folder / "key.pem"}
        settings = rig.file(NGINX.format(port=port, host=host, **files).encode())
        options = "-p", rig.folder, "-c", settings, "-e", "stderr"
        nginx = rig.spawn(*ON_RELAY_CORE, find_nginx(), *options, checked=False)
        await_port(port)
        return {
            "websocket": relayed(gateway.process.pid, "wss", gateway.https, seconds),
            "nginx_tls": relayed(nginx.pid, "tls", f"127.0.0.1:{port}", seconds),
            "udp": relayed(gateway.process.pid, "udp", gateway.udp, seconds),
            "nginx_udp": relayed(nginx.pid, "udp", f"127.0.0.1:{port}", seconds),
        }


def relaying_in_turns(seconds: int, rounds: int) -> dict[str, Any]:
    turns = [relaying(seconds) for _ in range(rounds)]
    rates = {way: statistics.median(turn[way]["gbps"] for turn in turns) for way in turns[0]}
    return {
        "gbps": rates,
        "websocket_to_nginx_tls": rates["websocket"] / rates["nginx_tls"],
        "udp_to_nginx_udp": rates["udp"] / rates["nginx_udp"],
        "rounds": turns,
    }


def public_config(rig: Rig, service: Service, url: str) -> Path:
    """Nothing listens at its endpoint, so a client goes through the gateway at once."""
    config = rig.config(service, service.public[:2], f"127.0.0.1:{free_port()}")
    config.write_text(f"{config.read_text()}gateway = {url}\n")
    return config


def page_times(client: str, seconds: int) -> dict[str, float]:
    times, end = [], time.monotonic() + seconds
    while (began := time.monotonic()) < end:
        assert len(get(client, "page").content) == PAGE
        times.append((time.monotonic() - began) * 1000)
    slow = statistics.quantiles(times, n=10)[-1]
    return {"median_ms": statistics.median(times), "p90_ms": slow, "pages": len(times)}


def greedy(seconds: int) -> dict[str, Any]:
    """Every greedy connection asks for the page again as soon as it has it."""
    # Linux now gives connections to this address the same address as their source.
    ip(f"address add {GREEDY_ADDRESS}/32 dev lo")
    with new_rig() as rig:
        service, routed = public_site(rig)
        port = free_port()
        gateway = start_gateway(rig, routed, f"--https=0.0.0.0:{port}")
        rig.prefix = ["env", f"SSL_CERT_FILE={rig.folder / 'certificate.pem'}"]
        own, theirs = (
            public_config(rig, service, f"https://{address}:{port}")
            for address in ("127.0.0.1", GREEDY_ADDRESS)
        )
        gpace = rig.spawn(program("gpace"), "connect", "--config", own, "--listen", "127.0.0.1:0")
        client = f"http://{programs.first_line(gpace, PATIENCE_S).split()[-1]}"
        page_times(client, 1)
        alone = page_times(client, seconds)
        rig.spawn(PROGRAMS / "callers", "readers", theirs, GREEDY_CONNECTIONS, 600, checked=False)
        eventually(lambda: rig.control.status()["tunnels"] > GREEDY_CONNECTIONS, "their tunnels")
        before = gateway.metric("relayed_bytes_total", to="reader")
        beside = page_times(client, seconds)
        sent = gateway.metric("relayed_bytes_total", to="reader") - before
        return {
            "alone": alone,
            "beside_greedy": beside,
            "slowdown": beside["median_ms"] / alone["median_ms"] - 1,
            "greedy_connections": gateway.metric("flows") - 1,
            "all_readers_mbps": sent * 8 / seconds / 1e6,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readers", type=int, default=10_000)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["idle", "relaying", "greedy"])
    arguments = parser.parse_args()
    if arguments.only in (None, "greedy"):
        tunnel.build()
    subprocess.run([ROOT / "services/gateway/go.sh", "build", "-o", LOAD, "./load"], check=True)
    enter_own_namespace("bench.gateway")
    os.sched_setaffinity(0, OTHER_CORES)
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    parts = {
        "idle": lambda: idle(arguments.readers),
        "relaying": lambda: relaying_in_turns(arguments.seconds, arguments.rounds),
        "greedy": lambda: greedy(arguments.seconds),
    }
    figures = {name: part() for name, part in parts.items() if arguments.only in (None, name)}
    report = json.dumps(figures, indent=2)
    (BUILD / "gateway.json").write_text(report + "\n")
    print(report)


if __name__ == "__main__":
    main()
