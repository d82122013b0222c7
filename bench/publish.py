"""The time and memory of `evenwire publish`, beside `rclone sync` to the same S3 server.

CPU seconds are those of every process that takes part, the S3 server's included.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bench.pages_scale import write_site
from bench.parts import Part, Row, run_parts
from tests.support.agents import descendants
from tests.support.cache import CHECKOUT
from tests.support.s3 import BUCKET, Minio
from tests.support.servers import EVENWIRE
from tests.support.sites_cloud import SitesCloud, sites_cloud

MB = 10**6
# Each page of the generated site has a quarter of a picture.
FILES_PER_PAGE = 1.25
FEW_PAGES = 16


def peak_mb(pid: int) -> int:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def cpu_seconds(pid: int) -> float:
    """Of a process and all below it, those that have ended too."""
    ticks = 0
    for each in (pid, *descendants(pid)):
        with suppress(OSError):
            fields = Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def run(
    command: Sequence[object],
    env: Mapping[str, str],
    on_line: Callable[[str, Callable[[], Row]], None],
    beside: Mapping[str, Sequence[int]],
) -> Row:
    """Time a command. `on_line` gets each line of its standard error, and its figures so far.

    `beside` names the groups of processes that work for it.
    """

    def spent() -> dict[str, float]:
        groups = {"all": [os.getpid()], **beside}
        return {name: sum(map(cpu_seconds, pids)) for name, pids in groups.items()}

    before, own, peak, start = spent(), time.process_time(), [0], time.monotonic()

    def figures() -> Row:
        seconds = round(time.monotonic() - start, 2)
        cpu = {name: total - before[name] for name, total in spent().items()}
        cpu["all"] -= time.process_time() - own
        rounded = {name: round(total, 1) for name, total in cpu.items()}
        return {"seconds": seconds, "cpu_seconds": rounded, "peak_mb": peak[0]}

    def watch() -> None:
        while process.poll() is None:
            # The kernel's own total would include this process's memory, from before the exec.
            with suppress(OSError, TypeError):
                peak[0] = max(peak[0], peak_mb(process.pid))
            time.sleep(0.05)

    said = []
    with subprocess.Popen(
        [*map(str, command)], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        threading.Thread(target=watch, daemon=True).start()
        for line in process.stderr:
            said.append(line)
            on_line(line, figures)
    assert process.returncode == 0, "".join(said)
    return figures()


def rclone_sync(minio: Minio, folder: Path) -> Row:
    remote = {
        "TYPE": "s3",
        "PROVIDER": "Minio",
        "ENDPOINT": minio.url,
        "ACCESS_KEY_ID": minio.key_id,
        "SECRET_ACCESS_KEY": minio.secret,
    }
    env = {f"RCLONE_CONFIG_STORE_{name}": value for name, value in remote.items()}
    command = [
        CHECKOUT / "build/rclone/bin/rclone",
        "--config=",
        "sync",
        folder,
        f"store:{BUCKET}/rclone",
    ]
    return run(command, env, lambda line, so_far: None, {"store": [minio.process.pid]})


def publish(cloud: SitesCloud, minio: Minio, folder: Path) -> Row:
    row: Row = {}

    def note_upload(line: str, so_far: Callable[[], Row]) -> None:
        if count := re.search(r"Uploaded ([\d,]+) of", line):
            api = {"api_peak_mb": peak_mb(cloud.server.process.pid)}
            row["uploaded"] = {"files": int(count[1].replace(",", "")), **so_far(), **api}

    command = [EVENWIRE, "publish", folder, "--service", "site", "--json"]
    live = run(command, cloud.environment(), note_upload, groups(cloud, minio))
    return row | {"live": live | servers(cloud)}


def upload(cloud: SitesCloud, minio: Minio, folder: Path) -> Row:
    command = [EVENWIRE, "storage", "upload", *folder.iterdir()]
    figures = run(command, cloud.environment(), lambda line, so_far: None, groups(cloud, minio))
    return {"uploaded": figures | servers(cloud)}


def groups(cloud: SitesCloud, minio: Minio) -> dict[str, list[int]]:
    hosts = [agent.process.pid for agent in cloud.agents]
    return {"store": [minio.process.pid], "server": [cloud.server.process.pid], "hosts": hosts}


def servers(cloud: SitesCloud) -> Row:
    agents = [peak_mb(agent.process.pid) for agent in cloud.agents]
    return {
        "api_peak_mb": peak_mb(cloud.server.process.pid),
        "agent_peak_mb": max(agents, default=0),
    }


def compare(
    write: Callable[[Path], None], ours: Callable[[SitesCloud, Minio, Path], Row], hosts: int
) -> Row:
    """Each side gets an empty store, and goes again after one page has changed."""
    with tempfile.TemporaryDirectory(prefix="evenwire-bench-") as name:
        folder, content = Path(name), Path(name, "content")
        content.mkdir()
        write(content)
        sizes = [path.stat().st_size for path in content.rglob("*") if path.is_file()]
        row: Row = {"files": len(sizes), "mb": round(sum(sizes) / MB), "hosts": hosts}
        page = next(content.rglob("*.html"), None)

        def twice(side: str, measure: Callable[[], Row]) -> None:
            os.sync()
            row[side] = measure()
            if page:
                page.write_text(f"{page.read_text()}<p>A change.")
                row[f"{side}_after_one_change"] = measure()

        with Minio(folder) as minio:
            twice("rclone", lambda: rclone_sync(minio, content))
        shutil.rmtree(minio.folder)
        with Minio(folder) as minio, sites_cloud(folder, hosts, minio.settings()) as cloud:
            cloud.operator.tenants.update(cloud.tenant_id, storage_mb=1 << 20)
            twice("evenwire", lambda: ours(cloud, minio, content))
    for stage, figures in row["evenwire"].items():
        row[f"{stage}_over_rclone"] = round(figures["seconds"] / row["rclone"]["seconds"], 2)
        ours_s, theirs_s = (each["cpu_seconds"]["all"] for each in (figures, row["rclone"]))
        row[f"{stage}_cpu_over_rclone"] = round(ours_s / theirs_s, 2)
    return row


def write_noise(path: Path, size: int, chance: random.Random) -> None:
    with path.open("wb") as file:
        for start in range(0, size, 8 * MB):
            file.write(chance.randbytes(min(8 * MB, size - start)))


def many_files(count: int, hosts: int) -> Row:
    return compare(lambda folder: write_site(folder, round(count / FILES_PER_PAGE)), publish, hosts)


def many_bytes(gigabytes: float, file_mb: int, hosts: int) -> Row:
    def write(folder: Path) -> None:
        write_site(folder, FEW_PAGES)
        chance = random.Random(0)
        for number in range(round(gigabytes * 1000 / file_mb)):
            write_noise(folder / f"download-{number}.bin", file_mb * MB, chance)

    return compare(write, publish, hosts)


def one_file(gigabytes: float) -> Row:
    def write(folder: Path) -> None:
        write_noise(folder / "disk.raw", round(gigabytes * 1000 * MB), random.Random(0))

    return compare(write, upload, hosts=0)


PARTS: dict[str, Part] = {
    "files": lambda options: (many_files(count, options.hosts) for count in options.files),
    "bytes": lambda options: (many_bytes(gb, options.file_mb, options.hosts) for gb in options.gb),
    "image": lambda options: map(one_file, options.gb),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--gb", type=float, nargs="+", default=[1, 10], help="needs 4 times that")
    parser.add_argument("--file-mb", type=int, default=20, help="of each download in `bytes`")
    parser.add_argument("--hosts", type=int, default=2)
    run_parts("publish", parser, PARTS)


if __name__ == "__main__":
    main()
