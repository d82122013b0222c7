"""Choosing timing defences with the command."""

from tests.support.control import Operator, unique
from tests.support.defences import defended, replica_host


def test_median_timing_runs_only_for_replicas_that_ask(server, operator, tenant):
    for option, runs in (("", False), ("--median-timing", True), ("--no-median-timing", False)):
        image = unique("image")
        hosts = [replica_host(Operator(server), image, number) for number in range(3)]
        tenant(f"services create {image}")
        made = tenant(f"instances create {image} --image {image} --replicas 3 {option}")
        for host in hosts:
            host.obey(host.state())
        assert tenant(f"instances show {made['id']}")["live_replicas"] == (3 if runs else None)
        assert ("following" in operator.text(f"replicas --instance {made['id']}")) == runs
    assert "median-timing" in tenant.text("instances list")


def test_the_other_defences_reach_the_host(server, operator, tenant):
    image = unique("image")
    names = ("mitigation-domain", "time-blurring", "minimum-run-time", "cleansing")
    host = Operator(server).host(image, **defended(image, *names, min_run_us=5000))
    operator(f"tenants update {tenant('identity')['tenant_id']} --blur-seconds-per-day 9")
    timing = "--interval-us 2000 --instructions-per-second 600000000"
    operator(f"mitigation-domains create {image} {timing}")
    assert "500,000,000" in tenant.text("mitigation-domains list")
    choices = (
        f"--mitigation-domain {image}",
        "--time-blurring --min-run-us 2000 --cleansing delayed",
    )
    for number, choice in enumerate(choices):
        tenant(f"services create s{number}")
        tenant(f"instances create s{number} --image {image} {choice}")

    gated, floored = host.state()["instances"]
    assert gated["mitigation_domain"]["interval_us"] == 2000
    told = [floored[name] for name in ("blur_ms_per_day", "min_run_us", "cleansing")]
    assert told == [9000, 2000, "delayed"]
    assert "mitigation-domain" in operator.text(f"hosts show {host.name}")
