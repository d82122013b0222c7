"""An SVG of what the observer captured: each load's packets, direct and shaped."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, tostring

from evenwire.demo.comparison import Comparison
from evenwire.observer import Packet
from evenwire_clustering.core.svg import add, canvas, write

_WIDTH = 860
_MARGIN = 20
_BAR_LEFT = 200
_BAR_WIDTH = 470
_ROW = 22
_NAME_CHARACTERS = 24
_NARROWEST_APART = 2.5
# The picture paints its own background, so that it can be read on a light or a dark page.
_STYLE = """
text { font-size: 13px; fill: #1f2328 } .note { fill: #59636e }
.ground { fill: #ffffff; stroke: #d1d9e0 } .direct { fill: #d55e00 } .shaped { fill: #0072b2 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9198a1 }
  .ground { fill: #0d1117; stroke: #3d444d } .direct { fill: #f0883e } .shaped { fill: #56b4e9 }
}
"""


def draw(comparison: Comparison) -> str:
    """One row for each page or file, in two panels of one scale. Acknowledgements are left out."""
    captures, cell_size = comparison.captures, comparison.cell_size
    names = [each.name for each in captures]
    direct = [each.direct for each in captures]
    shaped = [[packet for packet in each.shaped if packet.size == cell_size] for each in captures]
    scale = _BAR_WIDTH / max(sum(_replies(packets)) for packets in direct + shaped)
    panel_height = (len(captures) + 1.8) * _ROW
    height = 2 * panel_height + 2 * _ROW
    svg = canvas(_WIDTH, height, "What an observer of the wire sees, direct and shaped")
    add(svg, "style").text = _STYLE
    add(svg, "rect", class_="ground", x=0.5, y=0.5, width=_WIDTH - 1, height=height - 1, rx=8)
    for place, (kind, fetches) in enumerate({"direct": direct, "shaped": shaped}.items()):
        top = 1.4 * _ROW + place * panel_height
        panel = add(svg, "g", id=kind)
        write(panel, _heading(kind, fetches, comparison.unit), _MARGIN, top, font_weight="bold")
        for row, (name, packets) in enumerate(zip(names, fetches, strict=True), 1):
            _draw_fetch(add(panel, "g"), kind, name, packets, scale, top + (row + 0.1) * _ROW)
    note = (
        f"Captured on loopback. A block is one read from TCP, or one cell of {cell_size:,} bytes. "
        "Times run from the request to the last byte."
    )
    write(svg, note, _MARGIN, height - 0.8 * _ROW, class_="note")
    return tostring(svg, encoding="unicode") + "\n"


def _heading(kind: str, fetches: Sequence[Sequence[Packet]], unit: str) -> str:
    sizes = len({sum(_replies(packets)) for packets in fetches})
    seen = "one size" if sizes == 1 else f"{sizes} different sizes"
    return f"{kind.capitalize()}: {len(fetches)} {unit}, {seen}"


def _draw_fetch(
    row: Element, kind: str, name: str, packets: Sequence[Packet], scale: float, baseline: float
) -> None:
    shown = name if len(name) <= _NAME_CHARACTERS else f"…{name[1 - _NAME_CHARACTERS :]}"
    write(row, shown, _BAR_LEFT - 10, baseline, text_anchor="end")
    sizes, x = _replies(packets), float(_BAR_LEFT)
    # Blocks too narrow to tell apart are drawn as one bar.
    for size in sizes if len(sizes) * _NARROWEST_APART < sum(sizes) * scale else [sum(sizes)]:
        width = size * scale
        add(row, "rect", class_=kind, x=x, y=baseline - 12, width=max(width - 1, 0.5), height=15)
        x += width
    last_ns = max(packet.time_ns for packet in packets if packet.direction == "out")
    took = f"{(last_ns - packets[0].time_ns) / 1e6:,.1f} ms"
    write(row, f"{sum(sizes):,} bytes", _WIDTH - _MARGIN - 76, baseline, text_anchor="end")
    write(row, took, _WIDTH - _MARGIN, baseline, text_anchor="end", class_="note")


def _replies(packets: Sequence[Packet]) -> list[int]:
    return [packet.size for packet in packets if packet.direction == "out"]
