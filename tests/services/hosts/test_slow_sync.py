"""A real agent and HyPace, on a disk whose syncs stall."""

from tests.support.cloud import make_site
from tests.support.control import unique
from tests.support.servers import wait_until

STALLING = """
import os, pathlib, time

def fsync(file, sync=os.fsync, here=pathlib.Path(__file__).parent):
    while (here / "stall").exists():
        (here / os.path.basename(os.readlink(f"/proc/self/fd/{number(file)}"))).touch()
        time.sleep(0.05)
    sync(file)

def number(file):
    return file if isinstance(file, int) else file.fileno()

os.fsync = fsync
"""


def test_a_revocation_waits_for_no_sync(cloud, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(STALLING)
    wrapper = ["sh", "-c", 'shift; PYTHONPATH="$0" exec "$@"', tmp_path]
    site, images = make_site(cloud.folder / "site"), [unique("image"), unique("image")]
    agent = cloud.host(dict.fromkeys(images, cloud.web_server(site)), wrapper=wrapper)
    shops = [cloud.shop_on(agent, image, site) for image in images]
    (tmp_path / "stall").touch()
    try:
        for each in shops:
            cloud.tenant.keys.revoke(each.service.id, each.key_id)
            wait_until(lambda each=each: not agent.usage(each.service.id)["keys"], "the revocation")
            wait_until((tmp_path / f".{shops[0].service.id}.partial").exists, "the stalled sync")
    finally:
        (tmp_path / "stall").unlink()
    cloud.settle(shops[1].service)
