"""The demo's own site: Python's language reference, which every Python carries for `help`.

It has real text of many lengths and needs no download. Longer topics have charts, so that pages
differ in what they load.
"""

import re
from collections import Counter
from collections.abc import Sequence
from html import escape
from pathlib import Path
from pydoc_data.topics import topics
from xml.etree.ElementTree import tostring

from evenwire_clustering.core.svg import add, canvas, write

_CHARACTERS_PER_CHART = 4000
_WORDS_CHARTED = 12
_STYLE = """\
:root { color-scheme: light dark }
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 46rem; margin: 2rem auto; padding: 0 1rem }
nav { display: flex; gap: 1.5rem; border-bottom: 1px solid gray; padding-bottom: 0.5rem }
pre { white-space: pre-wrap }
ul { columns: 14rem }
img { max-width: 100%; background: white }
"""
_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<link rel="stylesheet" href="style.css">
<nav>{links}</nav>
<h1>{title}</h1>
{body}
"""


def write_reference(folder: Path) -> Path:
    folder.mkdir()
    (folder / "style.css").write_text(_STYLE)
    names = sorted(topics)
    contents = "".join(f"<li>{_link(name)}" for name in names)
    _write_page(folder, "index", [], f"<ul>{contents}</ul>")
    for name, following in zip(names, [*names[1:], "index"], strict=True):
        _write_page(folder, name, ["index", following], _body(folder, name))
    return folder


def _write_page(folder: Path, name: str, links: Sequence[str], body: str) -> None:
    page = _PAGE.format(title=name, links="".join(map(_link, links)), body=body)
    (folder / f"{name}.html").write_text(page, encoding="utf-8")


def _link(name: str) -> str:
    return f'<a href="{name}.html">{name}</a>'


def _body(folder: Path, name: str) -> str:
    text, charts = topics[name], []
    for number in range(len(text) // _CHARACTERS_PER_CHART):
        passage = text[number * _CHARACTERS_PER_CHART :][:_CHARACTERS_PER_CHART]
        (folder / f"{name}-{number}.svg").write_text(_chart(passage), encoding="utf-8")
        charts.append(f'<img src="{name}-{number}.svg" alt="The commonest words of a passage">')
    return f"<pre>{escape(text)}</pre>{''.join(charts)}"


def _chart(passage: str) -> str:
    words = Counter(re.findall(r"[a-z]{5,}", passage.lower())).most_common(_WORDS_CHARTED)
    svg = canvas(360, 20 * _WORDS_CHARTED + 10, "The commonest words")
    for row, (word, count) in enumerate(words):
        write(svg, word, 110, 20 * row + 18, text_anchor="end", font_size=13)
        add(svg, "rect", x=120, y=20 * row + 6, width=230 * count // words[0][1], height=15)
    return tostring(svg, encoding="unicode")
