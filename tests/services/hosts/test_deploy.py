"""Changing 2% of a live site, under load, in the documented order, fails no request."""

import json
import random
import shutil

from tests.support.cloud import MANUAL
from tests.support.servers import evenwire
from tests.support.traffic import Load, arrives, names


def noise(size):
    return random.Random(size).randbytes(size)


def change(site, chosen):
    """Grow some pages and shrink others, far past the room in their schedules, and add one."""
    for number, name in enumerate(chosen):
        page = (site / name).read_bytes()
        (site / name).write_bytes(
            page + noise(2 * len(page) + 9000) if number % 2 else page[: len(page) // 9]
        )
    (site / "new.html").write_bytes(noise(400_000))


def publish(build, live, chosen):
    for name in chosen:
        shutil.copyfile(build / name, live / "draft")
        (live / "draft").replace(live / name)


def cells_for_all(cloud, outcome):
    api, set_id = cloud.tenant.schedule_sets, outcome["schedule_set_id"]
    cells = {schedule.sid: schedule.cells for schedule in api.schedules(set_id)}
    return sum(cells[each.sid] for each in api.assignments(set_id))


def test_a_deploy_under_load_fails_no_request(cloud, tmp_path):
    live, build = (shutil.copytree(MANUAL, tmp_path / name) for name in ("live", "build"))
    shop = cloud.shop(live)
    *files, largest = sorted(names(live), key=lambda name: (live / name).stat().st_size)
    chosen = [largest, *random.Random(0).sample(files, len(files) // 50)]
    change(build, chosen)
    token = cloud.tenant.tokens.create(role="deploy").token

    def deploy(*options):
        env = {"EVENWIRE_URL": cloud.server.url, "EVENWIRE_TOKEN": token}
        result = evenwire("deploy", "--service", shop.service.name, "--json", *options, env=env)
        assert result.returncode == 0, result.stderr
        outcome = json.loads(result.stdout)
        in_force = shop.agent.usage(shop.service.id)["schedules"]
        assert in_force == cloud.tenant.schedule_sets.get(outcome["schedule_set_id"]).checksum
        load.await_a_round()
        return outcome

    def old_or_new(name, body):
        return body in ((MANUAL / name).read_bytes(), (build / name).read_bytes())

    url = cloud.connect(shop)
    with Load(url, chosen + files[::50], old_or_new, clients=6) as load:
        both = deploy(build)
        publish(build, live, [*chosen, "new.html"])
        load.await_a_round()
        tight = deploy(build, "--finish")
        back = deploy("--rollback")
    assert load.failures == []
    assert all(arrives(url, build, name) for name in (chosen[0], chosen[1], "new.html"))
    assert (both["fits_old_sizes"], tight["fits_old_sizes"]) == (True, False)
    assert cells_for_all(cloud, tight) < cells_for_all(cloud, both)
    assert back["schedule_set_id"] == both["schedule_set_id"]
