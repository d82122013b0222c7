"""Readers that load a published site without a pause, and check that no release is mixed."""

import itertools
import random
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

import httpx

from tests.support.reading import open_page
from tests.support.servers import PATIENCE_S, wait_until
from tests.support.stock_browsers import Tab

PAGES = 16
View = Callable[[int], int]
"""Loads the page of this number, and returns the number of its release."""

_SEEN = """[Number(document.body.dataset.release), document.images[0].naturalWidth,
            Number(getComputedStyle(document.body).zIndex)]"""


def write_release(folder: Path, release: int) -> Path:
    """Every page and image names the release. The shell changes only with every second one."""
    folder.mkdir(exist_ok=True)
    (folder / "style.css").write_text(f"body {{ position: relative; z-index: {release // 2} }}")
    for page in range(PAGES):
        (folder / f"{page}.svg").write_text(
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{release}" height="{page + 1}"/>'
        )
        (folder / f"{page}.html").write_text(
            f'<!doctype html><title>{page}</title><link rel="stylesheet" href="style.css">'
            f'<body data-release="{release}"><img src="{page}.svg">'
            f"<p>{random.Random(page).randbytes(200 * page).hex()}"
        )
    return folder


def _whole(page: int, image: int, shell: int) -> int:
    assert (image, shell) == (page, page // 2), f"Release {page} has image {image}, shell {shell}."
    return page


def browser_view(tab: Tab, url: str) -> View:
    def view(page: int) -> int:
        open_page(tab, f"{url.rstrip('/')}/{page}.html")
        return _whole(*tab.evaluate(_SEEN))

    return view


def connect_view(client: httpx.Client, url: str) -> View:
    """Asks a `gpace connect` for what a browser would."""

    def number(name: str, destination: str, before: str, **fields: str) -> int:
        answer = client.get(f"{url}/{name}", headers={"Sec-Fetch-Dest": destination, **fields})
        assert answer.status_code == 200, f"{name} gave {answer.status_code}: {answer.text}"
        return int(re.findall(before + r"(\d+)", answer.text)[0])

    def view(page: int) -> int:
        name = f"{page}.html"
        return _whole(
            number(name, "document", 'release="'),
            number(f"{page}.svg", "image", 'width="', Referer=f"{url}/{name}"),
            number("style.css", "style", "z-index: ", Referer=f"{url}/{name}"),
        )

    return view


def http_client() -> httpx.Client:
    return httpx.Client(trust_env=False, timeout=PATIENCE_S, verify=False)


class Loader(threading.Thread):
    """Views `pages` in turn until it is left or a view fails, and then raises that failure."""

    def __init__(self, view: View, pages: range = range(PAGES)) -> None:
        super().__init__(daemon=True)
        self.view, self._pages = view, pages
        self.releases: list[int] = []
        self.times: list[float] = []
        self._failure: BaseException | None = None
        self._is_left = False

    def run(self) -> None:
        try:
            for page in itertools.takewhile(
                lambda _: not self._is_left, itertools.cycle(self._pages)
            ):
                self.releases.append(self.view(page))
                self.times.append(time.monotonic())
        except BaseException as failure:
            self._failure = failure

    def await_release(self, release: int) -> None:
        self._await(lambda: self.releases[-1:] == [release], f"release {release}")

    def await_views(self, count: int = 2) -> None:
        """Of two views, the second began after this call."""
        enough = len(self.times) + count
        self._await(lambda: len(self.times) >= enough, f"{count} more views")

    def _await(self, condition: Callable[[], bool], what: str) -> None:
        wait_until(lambda: self._failure or condition(), what)
        if self._failure:
            raise self._failure

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._is_left = True
        self.join()
        if self._failure:
            raise self._failure
