"""What the demo prints."""

from collections.abc import Mapping, Sequence

from rich.text import Text

from evenwire import display
from evenwire.client.models import Cluster, Clustering, UsageRow
from evenwire.demo.fetches import Observed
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
    last = len(found) - 1
    places = sorted({round(n * last / (_CLUSTERS_SHOWN - 1)) for n in range(_CLUSTERS_SHOWN)})
    _table([_cluster_row(found[place], sizes[found[place].cluster]) for place in places])
    if len(places) < len(found):
        _prose(f"and {len(found) - len(places):,} more", style="dim")


def comparison(cluster: int, observed: Sequence[Observed], cell_size: int) -> None:
    _heading(f"What an observer on the wire counted, for objects of cluster {cluster}")
    _table(
        [
            {
                "object": each.name,
                "size": each.size,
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
        _prose("A cell was resent. That depends on the network, and never on the object.")


def billing(rows: Sequence[UsageRow], observed: Sequence[Observed]) -> None:
    _heading("The bandwidth-overhead report, from the API")
    _table([_usage_row(row) for row in rows])
    if any(row.payload_held_back for row in rows):
        _prose("\nPayload is held back until it covers enough exchanges to name no object.")
    direct, shaped = own_bytes(observed)
    _prose(
        f"The demo knows what it fetched: {shaped:,} bytes shaped against {direct:,} direct, both "
        f"ways and with acknowledgements, is an overhead of {percent(shaped / direct - 1)}."
    )


def invitation(addresses: Mapping[str, str], example: str) -> None:
    _heading("Still running, until Ctrl-C")
    display.console().print(display.details(addresses))
    _prose(f"\nTry: curl {example}")
    _prose(f"Or open {addresses['console_url']} and sign in with either token.")


def own_bytes(observed: Sequence[Observed]) -> tuple[int, int]:
    """All that the observer counted, direct and shaped."""
    direct = sum(each.direct_bytes_out + each.direct_bytes_in for each in observed)
    return direct, sum(each.shaped_wire_bytes for each in observed)


def _cluster_row(cluster: Cluster, sizes: list[int]) -> dict[str, object]:
    overheads = [(cluster.ceiling_bytes - size) / max(size, 1) for size in sizes]
    return {
        "cluster": cluster.cluster,
        "objects": cluster.objects,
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


def _table(rows: Sequence[Mapping[str, object]]) -> None:
    display.console().print("", display.table(list(rows[0]), rows), sep="\n")
