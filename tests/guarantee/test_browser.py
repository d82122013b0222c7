"""Headless Chromium loads the PostgreSQL manual through the tunnel."""

import os
import subprocess
from pathlib import Path

from tests.tunnel.rig import REQUEST_CELLS, database, schedule

CELLS = 120
PAGE = "genetic-algorithm.svg", "geqo-intro2.html", "stylesheet.css"


def test_chromium_loads_a_page_with_its_style_and_image(rig):
    manual = max(Path("/usr/share/doc").glob("postgresql-doc-*/html"))
    log = rig.folder / "access.log"
    upstream = rig.nginx(manual, f"gzip on; access_log {log};")
    service = rig.service(database([schedule(CELLS, first_ms=500)]), upstream)
    client = rig.connect(service, observed=True)
    command = [
        "chromium",
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--user-data-dir={rig.folder / 'profile'}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *("--dump-dom", f"{client.url}/geqo-intro2.html"),
    ]
    document = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Structure of a Genetic Algorithm" in document
    served = [line.split() for line in log.read_text().splitlines()]
    assert set(PAGE) <= {words[6][1:] for words in served if words[8] == "200"}
    client.fetch("/index.html")
    wire, counters = client.cells(), rig.counters(service)
    assert wire == (counters["exchanges"] * REQUEST_CELLS, counters["exchanges"] * CELLS)
    assert counters["overruns_too_slow"] + counters["overruns_too_large"] == 0
