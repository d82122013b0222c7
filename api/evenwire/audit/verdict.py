"""An audit's report in words: what failed, what was tested, and what no audit can clear."""

from collections.abc import Iterator

from evenwire.audit.report import Report, is_most
from evenwire.terminal import percent
from evenwire_clustering.audit.addresses import PADDED_LENGTH
from evenwire_clustering.audit.findings import SiteFindings

NEVER_HIDDEN = (
    "Never hidden: who talks to this service, each page's cluster, which view is a reader's first, "
    "how many pages are viewed or forms sent and when, and whatever is fetched from an allowed "
    "origin."
)


def faults(report: Report) -> list[str]:
    """Each is a reason to exit with 1. A failed sample comes first, as it undermines the rest."""
    loads, found = report.loads, report.findings
    standing_out = {each.page for each in found.telling_loads}
    standing_out |= {each.page for each in loads.standing_out} if loads else set()
    unforeseen = {each.url for each in (*found.unforeseen, *(loads.unforeseen if loads else ()))}
    return [
        *_failed_samples(report),
        *page_faults(len(standing_out), found.pages, report.tested.min_size, len(unforeseen)),
        *_leaks(report),
    ]


def page_faults(standing_out: int, pages: int, min_size: int, unforeseen: int = 0) -> Iterator[str]:
    if standing_out:
        yield (
            f"Pages stand out: the load of {standing_out:,} of {pages:,} is shared by fewer than "
            f"{min(min_size, pages):,}."
        )
    if unforeseen:
        yield f"Pages load resources that no bundle foresaw, {unforeseen:,} in all. Deploy again."


def headline(report: Report) -> str:
    if found := faults(report):
        return f"FAILED. {' '.join(found)}"
    if report.loads:
        return "PASSED. No page stands out, and no classifier told a cluster's members apart."
    untested = " No page was loaded in a browser." if report.findings.pages else ""
    return f"PASSED. No classifier told a cluster's members apart.{untested}"


def coverage(report: Report) -> str:
    tested, loads, pages = report.tested, report.loads, report.findings.pages
    parts = [
        f"fetched {tested.sampled_objects:,} documents and titles of the site's "
        f"{tested.objects:,} objects singly, in {tested.shaped_fetches:,} shaped requests"
    ]
    if loads:
        parts.append(
            f"loaded {loads.pages:,} of {pages:,} pages in Chromium, as landing pages and as later "
            f"ones, {loads.loads:,} times in all"
        )
    if pages:
        parts.append("checked every page against the schedules in force")
    return f"Tested: {'; '.join(parts)}."


def limits(findings: SiteFindings, min_size: int) -> str:
    """What an observer learns of pages that pass. Neither finding is a fault."""
    return "\n".join([_clicks(findings, min_size), *_first_visits(findings, min_size)])


def _first_visits(findings: SiteFindings, min_size: int) -> Iterator[str]:
    if (found := findings.first_visits) is None:
        return
    yield (
        "First visits: a reader with only a browser who arrives by an ordinary URL shows its "
        f"length. That singles out {found.raw.alone:,} of {findings.pages:,} pages over HTTP/1.1 "
        f"and {found.huffman.alone:,} over HTTP/2, and leaves {found.raw.under_min_size:,} and "
        f"{found.huffman.under_min_size:,} among fewer than {min(min_size, findings.pages):,}."
    )
    if found.too_long:
        yield (
            f"Long addresses: {len(found.too_long):,} do not fit the padded form of "
            f"{PADDED_LENGTH} characters, so even their padded links stand out."
        )


def _clicks(findings: SiteFindings, min_size: int) -> str:
    if (found := findings.three_clicks) is None:
        return "Three clicks: no path along the site's links is that long."
    return (
        f"Three clicks: an observer who knows the site's links narrows the last page to "
        f"{found.median_pages:,} of {findings.pages:,} in the median of {found.walks:,} random "
        f"walks, to fewer than {min_size:,} in {percent(found.under_min_size)} of them, and to "
        f"one in {percent(found.alone)}."
    )


def _failed_samples(report: Report) -> Iterator[str]:
    tested, loads = report.tested, report.loads
    if is_most(len(report.unlisted), tested.objects):
        yield (
            f"Most names are wrong: the schedule set lacks {len(report.unlisted):,} of "
            f"{tested.objects:,}. Is this what was deployed?"
        )
    overran = sum(each.too_large + each.too_slow for each in report.overruns)
    if is_most(overran, tested.shaped_fetches):
        yield f"The sample mostly failed: {overran:,} of {tested.shaped_fetches:,} fetches overran."
    if loads and is_most(failed := sum(each.loads for each in loads.failures), loads.loads):
        yield f"The sample mostly failed: {failed:,} of {loads.loads:,} page loads brought no page."


def _leaks(report: Report) -> Iterator[str]:
    leaking = [f"{role} page loads" for role, each in report.load_attacks.items() if each.leaks]
    leaking += [kind for kind, both in report.attacks.items() if both["shaped"].leaks]
    for kind in leaking:
        yield f"The shaped {kind} of a cluster can be told apart."
