"""What the demo prints."""

from collections.abc import Mapping, Sequence

from rich.text import Text

from evenwire import display
from evenwire.audit.site import spread
from evenwire.client.models import Cluster, Clustering, UsageRow
from evenwire.demo.comparison import Comparison
from evenwire.demo.hosts import Host
from evenwire.terminal import percent

_CLUSTERS_SHOWN = 7


def clusters(
    clustering: Clustering, found: Sequence[Cluster], sizes: Mapping[int, list[int]]
) -> None:
    _heading("The clusters")
    _prose(
        f"{clustering.objects:,} objects form {clustering.clusters:,} clusters of at least "
        f"{clustering.min_size}. Padding each object to its cluster's ceiling is an overhead of "
        f"{percent(clustering.mean_overhead)} for the mean object, and "
        f"{percent(clustering.byte_overhead)} of all bytes."
    )
    _clusters_table(found, sizes, "objects")


def page_clusters(found: Sequence[Cluster], sizes: Mapping[int, list[int]]) -> None:
    _heading("The clusters")
    counts = [len(each) for each in sizes.values()]
    _prose(
        f"{sum(counts):,} pages form {len(counts):,} clusters of at least {min(counts):,}. Each "
        "page travels with all that it loads, as one compressed bundle, which is padded to its "
        "cluster's ceiling. What many pages share is in the shell, which a reader fetches once."
    )
    _clusters_table([each for each in found if each.cluster in sizes], sizes, "pages")


def _clusters_table(found: Sequence[Cluster], sizes: Mapping[int, list[int]], unit: str) -> None:
    shown = spread(found, _CLUSTERS_SHOWN)
    _table([_cluster_row(each, sizes[each.cluster], unit) for each in shown])
    if len(shown) < len(found):
        _prose(f"and {len(found) - len(shown):,} more", style="dim")


def comparison(compared: Comparison) -> None:
    observed, cell_size, unit = compared.observed(), compared.cell_size, compared.unit
    _heading(f"What an observer on the wire counted, for {unit} of cluster {compared.cluster}")
    _table(
        [
            {
                "name": each.name,
                "size": each.size,
                "requests": each.requests,
                "direct: bytes": each.direct_bytes_out,
                "shaped: cells": each.shaped_cells_out,
                "shaped: bytes": each.shaped_bytes_out,
            }
            for each in observed
        ]
    )
    direct = len({each.direct_bytes_out for each in observed})
    shaped = len({each.shaped_cells_out for each in observed})
    _prose(
        f"\nDirect: {_outlines(direct)}. "
        f"Shaped: {_outlines(shaped)}, in cells of {cell_size:,} bytes."
    )
    if shaped > 1:
        _prose("A cell was resent. That depends on the network, and never on the content.")
    if compared.landing:
        first = compared.count(compared.landing)
        _prose(
            f"Chromium loaded these after {first.name}, which took {first.direct_bytes_out:,} "
            f"bytes directly. Shaped, it took {first.shaped_bytes_out:,} with the shell."
        )


def billing(rows: Sequence[UsageRow], compared: Comparison) -> None:
    _heading("The bandwidth-overhead report, from the API")
    _table([_usage_row(row) for row in rows])
    if any(row.payload_held_back for row in rows):
        _prose("\nPayload is held back until it covers enough exchanges to name no object.")
    direct, shaped = compared.totals()
    _prose(
        f"The demo knows what it fetched: {shaped:,} bytes shaped against {direct:,} direct, both "
        f"ways and with acknowledgements, is an overhead of {percent(shaped / direct - 1)}."
    )


def invitation(addresses: Mapping[str, str], hosts: Sequence[Host], example: str) -> None:
    _heading("Still running, until Ctrl-C")
    display.console().print(display.details(addresses))
    display.console().print()
    if "gateway_url" in addresses:
        _link("Open the site in any browser:", addresses["gateway_url"] + example)
    _link("Read it through gpace connect, as with curl:", addresses["shaped_url"] + example)
    _prose(f"Open {addresses['console_url']} and sign in with either token.")
    tenant = f"EVENWIRE_URL={addresses['api_url']} EVENWIRE_TOKEN={addresses['tenant_token']}"
    public = " --public" if "gateway_url" in addresses else ""
    _link("Publish a folder of your own:", f"{tenant} evenwire publish DIR --service mine{public}")
    _link(f"Kill {hosts[0].name}, and keep reading:", f"kill -9 -{hosts[0].pgid}")


def _cluster_row(cluster: Cluster, sizes: list[int], unit: str) -> dict[str, object]:
    overheads = [(cluster.ceiling_bytes - size) / max(size, 1) for size in sizes]
    return {
        "cluster": cluster.cluster,
        unit: len(sizes),
        "smallest": min(sizes),
        "ceiling": cluster.ceiling_bytes,
        "mean_overhead": sum(overheads) / len(overheads),
    }


def _usage_row(row: UsageRow) -> dict[str, object]:
    return {
        "hour (UTC)": f"{row.period_start:%H:%M}",
        "exchanges": row.exchanges,
        "wire_bytes_out": row.wire_bytes_out,
        "wire_bytes_in": row.wire_bytes_in,
        "payload": "held back" if row.payload_held_back else row.payload_bytes_out,
        "predicted_overhead": row.predicted_overhead,
    }


def _outlines(count: int) -> str:
    return "all look the same" if count == 1 else f"{count} different sizes"


def _heading(text: str) -> None:
    display.console().print(Text(f"\n{text}", style="bold cyan"))


def _prose(text: str, style: str = "") -> None:
    console = display.console()
    console.print(Text(text, style=style), width=min(console.width, 100))


def _link(label: str, url: str) -> None:
    """An address is never folded, so that a terminal can open it."""
    display.console().print(Text(f"{label} {url}"), soft_wrap=True)


def _table(rows: Sequence[Mapping[str, object]]) -> None:
    display.console().print("", display.table(list(rows[0]), rows), sep="\n")
