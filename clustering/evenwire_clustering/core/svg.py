"""The few parts that Evenwire's pictures are made of."""

from xml.etree.ElementTree import Element, SubElement


def canvas(width: float, height: float, title: str) -> Element:
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
    svg.attrib |= {"viewBox": f"0 0 {width:g} {height:g}", "font-family": "sans-serif"}
    SubElement(svg, "title").text = title
    return svg


def add(parent: Element, tag: str, **attributes: float | str) -> Element:
    """Add an element. `stroke_width` is written `stroke-width`, and `class_` is `class`."""
    spelled = {
        name.rstrip("_").replace("_", "-"): value if isinstance(value, str) else f"{value:g}"
        for name, value in attributes.items()
    }
    return SubElement(parent, tag, spelled)


def write(parent: Element, text: str, x: float, y: float, **style: float | str) -> None:
    # XML cannot hold control characters, even escaped.
    add(parent, "text", x=x, y=y, **style).text = "".join(filter(str.isprintable, text))
