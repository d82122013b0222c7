"""An SVG of each classifier's accuracy against chance."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, tostring

from evenwire_clustering.audit.attack import Accuracy, Attack
from evenwire_clustering.core.svg import add, canvas, write

_WIDTH = 680
_AXIS_LEFT = 150
_AXIS_WIDTH = 460
_ROW = 24
_INK = "#222222"
_LEAK_COLOUR = "#d55e00"
_CHANCE_COLOUR = "#56b4e9"


def plot_attacks(attacks: Mapping[str, Attack]) -> str:
    """Draw one group of bars for each labelled attack, such as `direct` and `shaped`."""
    rows = sum(len(attack.accuracies) + 2 for attack in attacks.values()) + 3
    svg = canvas(_WIDTH, rows * _ROW, "Accuracy within a cluster, against chance")
    add(svg, "rect", width=_WIDTH, height=rows * _ROW, fill="white")
    top = _ROW
    for label, attack in attacks.items():
        _draw_attack(svg, label, attack, top)
        top += (len(attack.accuracies) + 2) * _ROW
    for tick in range(0, 101, 25):
        _text(svg, f"{tick}%", _x(tick / 100), top - _ROW / 2, text_anchor="middle")
    _text(svg, "Held-out accuracy with 95% intervals. The dashed line is chance.", 10, top + _ROW)
    return tostring(svg, encoding="unicode")


def _draw_attack(svg: Element, label: str, attack: Attack, top: float) -> None:
    verdict = "leaks" if attack.leaks else "no leak found"
    heading = f"{label}: {verdict} (p = {attack.p_value:.2g}, {attack.held_out:,} held out)"
    _text(svg, heading, 10, top, font_weight="bold")
    colour = _LEAK_COLOUR if attack.leaks else _CHANCE_COLOUR
    for row, accuracy in enumerate(attack.accuracies, 1):
        _draw_bar(svg, accuracy, top + row * _ROW, colour)
    x, bottom = _x(attack.chance), top + (len(attack.accuracies) + 0.4) * _ROW
    add(svg, "line", x1=x, x2=x, y1=top + 8, y2=bottom, stroke=_INK, stroke_dasharray="4 3")


def _draw_bar(svg: Element, accuracy: Accuracy, baseline: float, colour: str) -> None:
    middle, width = baseline - 4, accuracy.accuracy * _AXIS_WIDTH
    _text(svg, accuracy.classifier, _AXIS_LEFT - 8, baseline, text_anchor="end")
    add(svg, "rect", x=_AXIS_LEFT, y=middle - 8, width=width, height=16, fill=colour)
    add(svg, "line", x1=_x(accuracy.low), x2=_x(accuracy.high), y1=middle, y2=middle, stroke=_INK)
    _text(svg, f"{accuracy.accuracy:.1%}", _x(accuracy.high) + 6, baseline)


def _x(fraction: float) -> float:
    return _AXIS_LEFT + fraction * _AXIS_WIDTH


def _text(svg: Element, text: str, x: float, y: float, **style: str) -> None:
    write(svg, text, x, y, font_size=13, fill=_INK, **style)
