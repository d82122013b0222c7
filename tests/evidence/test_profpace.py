"""ProfPace on nginx with the PostgreSQL manual: crawl, tighten, roll out and fetch."""

import httpx

from evenwire.commands.session import Session
from tests.support.cloud import MANUAL


def test_a_crawl_tightens_the_schedules_in_force(cloud):
    shop, tenant = cloud.shop(MANUAL), cloud.tenant
    job = Session(tenant).finish(tenant.profiles.create(shop.service.id, requests=2000))
    result = tenant.profiles.get(job.resource_id).result
    assert result.held_out.traces == 500
    assert result.held_out.mean_cells == result.unprofiled.mean_cells
    assert result.profiled_schedules > 100

    tenant.services.update(shop.service.id, schedule_set_id=result.schedule_set_id)
    cloud.settle(shop.service)
    assert tenant.schedule_sets.get(result.schedule_set_id).profile_id == job.resource_id
    pages = sorted(MANUAL.iterdir())[::40]
    with httpx.Client(base_url=cloud.connect(shop), trust_env=False) as http:
        responses = {page: http.get(page.name) for page in pages}
    # How many are too slow depends on the machine, and is the benchmark's subject.
    served = [page for page, each in responses.items() if each.content == page.read_bytes()]
    late = [each for each in responses.values() if each.status_code == 502]
    assert served
    assert len(served) + len(late) == len(pages)
    assert {each.headers["X-Evenwire-Error"] for each in late} <= {"too-slow"}
