"""The time and memory that `evenwire deploy` takes for a large folder, until it is rolled out."""

import os
import random
import re
import subprocess
import tempfile
import time
from pathlib import Path

from tests.pages.fixtures.prose import paragraphs, picture
from tests.support.agents import descendants
from tests.support.cloud import Cloud
from tests.support.servers import EVENWIRE, ControlServer, environment

PER_FOLDER = 500
LINKS = 10
HEAD = '<!doctype html><link rel=stylesheet href="/site.css"><script src="/site.js"></script>'


def page_name(number: int) -> str:
    return f"part-{number // PER_FOLDER}/page-{number}.html"


def write_site(folder: Path, pages: int) -> None:
    """A page has about 4 KB of prose and ten links. One in four has a picture of its own."""
    chance = random.Random(0)
    for number in range(pages):
        path = folder / page_name(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        body = [f"<p>{text}" for text in paragraphs(chance, int(chance.lognormvariate(8, 0.8)))]
        body += [f'<a href="/{page_name(chance.randrange(pages))}">More</a>' for _ in range(LINKS)]
        if number % 4 == 0:
            path.with_suffix(".png").write_bytes(picture(chance, chance.randrange(20, 100)))
            body.append(f'<img src="{path.stem}.png">')
        path.write_text(f"{HEAD}<title>Page {number}</title>{''.join(body)}", encoding="utf-8")
    (folder / "site.css").write_text("body { max-width: 40em; margin: auto }")
    (folder / "site.js").write_text("document.documentElement.className = 'scripted'")


def peak_mb(parent: int) -> int:
    """The highest peak among a process and those below it."""
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in [parent, *descendants(parent)])
    return max(int(re.search(r"VmHWM:\s*(\d+)", each)[1]) for each in statuses) // 1024


def deploy(cloud: Cloud, site: Path, service: str) -> dict[str, float]:
    settings = {"EVENWIRE_URL": cloud.server.url, "EVENWIRE_TOKEN": cloud.token}
    command = [EVENWIRE, "deploy", site, "--service", service, "--json"]
    start = time.monotonic()
    with subprocess.Popen(command, env=environment(settings), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, "The deploy failed."
    return {
        "seconds": round(time.monotonic() - start, 1),
        "command_cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "command_peak_mb": usage.ru_maxrss // 1024,
    }


def measure(pages: int) -> dict[str, object]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        ControlServer(Path(scratch, "control")) as server,
        Cloud(server, Path(scratch)) as cloud,
    ):
        write_site(site := Path(scratch, "site"), pages)
        agent = cloud.host({"site": cloud.web_server(site)})
        service = cloud.tenant.services.create("large")
        cloud.tenant.instances.create(service.id, "site")
        return {
            "pages": pages,
            **deploy(cloud, site, service.name),
            "control_plane_peak_mb": peak_mb(server.process.pid),
            "host_peak_mb": peak_mb(agent.process.pid),
        }
