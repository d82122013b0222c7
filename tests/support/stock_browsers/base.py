"""What tests can do with a browser and its tabs."""

import json
import os
import shutil
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Any, Self

from websockets.sync.client import ClientConnection, connect

from tests.support.servers import PATIENCE_S, wait_until

PHONE = {"width": 390, "height": 844}
DESKTOP = {"width": 1280, "height": 800}
_MIDDLE = """(async () => {
    const element = document.readyState !== "loading" && document.querySelector(%s);
    if (!element) return null;
    const middle = async () => {
        element.scrollIntoView({block: "center", inline: "center", behavior: "instant"});
        await new Promise(requestAnimationFrame);
        const box = element.getClientRects()[0];
        return box && [box.x + box.width / 2 - visualViewport.offsetLeft,
                       box.y + box.height / 2 - visualViewport.offsetTop];
    };
    const [before, after] = [await middle(), await middle()];
    return String(before) === String(after) && after;
})()"""


class BrowserError(Exception):
    """A script threw, its document went away, or the browser refused a command."""


class Link:
    """Both protocols are numbered JSON calls on a WebSocket, with events between the answers."""

    def __init__(self, socket: ClientConnection) -> None:
        self.socket = socket
        self.events: list[dict[str, Any]] = []
        self._numbers = count(1)

    def call(self, method: str, **params: Any) -> Any:
        number = next(self._numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self.socket.recv(PATIENCE_S))).get("id") != number:
            if "method" in message:
                self.events.append(message)
        if "error" in message:
            raise BrowserError(f"{method}: {message.get('message') or message['error']}")
        return message["result"]

    def heard(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]


class Tab(ABC):
    @abstractmethod
    def go(self, url: str) -> None:
        """Enter an address, and return once the tab has left its document or has given up."""

    @abstractmethod
    def evaluate(self, script: str) -> Any:
        """Return the script's last value as plain data, after awaiting it if it is a promise."""

    @abstractmethod
    def errors(self) -> list[str]:
        """Return the errors that this tab's documents have put on the console."""

    @abstractmethod
    def as_phone(self, slowdown: int = 4) -> None:
        """Take a phone's size. Only Chromium can also slow the page's CPU down."""

    @abstractmethod
    def front(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def wait(self, expression: str, seconds: float = PATIENCE_S) -> Any:
        """Return the expression's first true value, in whichever document has one."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                if last := self.evaluate(expression):
                    return last
            except BrowserError as error:
                last = error
            assert time.monotonic() < deadline, (
                f"Gave up waiting for {expression}, which gave {last!r}. {self._describe()}"
            )
            time.sleep(0.05)

    def click(self, selector: str) -> None:
        """Scroll to the element, wait until it is still, and press the mouse on it."""
        self.front()
        self._press(*self.wait(_MIDDLE % json.dumps(selector)))

    def type(self, selector: str, text: str) -> None:
        """Click on the element and press a key for each character. A newline is Enter."""
        self.click(selector)
        self._keys(text)

    def back(self) -> None:
        self._step(-1)

    def forward(self) -> None:
        self._step(1)

    def reload(self, hard: bool = False) -> None:
        """Return once there is a new document. A hard reload passes the service worker by."""
        born = self.evaluate("performance.timeOrigin")
        self._reload(hard)
        self.wait(f"Math.abs(performance.timeOrigin - {born}) > 2")

    def _step(self, delta: int) -> None:
        place = "`${performance.timeOrigin} ${location.href}`"
        left = self.evaluate(place)
        self._traverse(delta)
        self.wait(f"{place} !== {json.dumps(left)}")

    def _describe(self) -> str:
        with suppress(BrowserError):
            shown = self.evaluate("[location.href, document.body?.innerText.slice(0, 300)]")
            return f"The tab shows {shown}, and its errors are {self.errors()}."
        return "The tab runs no script."

    @abstractmethod
    def _press(self, x: float, y: float) -> None: ...

    @abstractmethod
    def _keys(self, text: str) -> None: ...

    @abstractmethod
    def _traverse(self, delta: int) -> None: ...

    @abstractmethod
    def _reload(self, hard: bool) -> None: ...


class Browser(ABC):
    """A context manager. `folder` gets the profile, the downloads and the browser's `log`.

    `trust` is a certificate authority's PEM file. Only loopback and names under localhost resolve,
    and those names lead to `address`, if there is one.
    """

    name: str
    _program: str
    _certificates: str

    def __init__(self, folder: Path, trust: Path | None = None, address: str | None = None) -> None:
        self.folder, self.log, self._far = folder, folder / "log", address
        self.profile, self.downloads = folder / "profile", folder / "downloads"
        self.profile.mkdir(parents=True)
        self.downloads.mkdir()
        if trust:
            store = folder / self._certificates
            store.mkdir(parents=True, exist_ok=True)
            certutil = ["certutil", "-d", f"sql:{store}"]
            subprocess.run([*certutil, "-N", "--empty-password"], check=True)
            subprocess.run([*certutil, "-A", "-n", "test", "-t", "C,,", "-i", trust], check=True)

    @abstractmethod
    def tab(self, url: str | None = None) -> Tab:
        """Open a tab, in front of the others."""

    @abstractmethod
    def stop_workers(self) -> None:
        """Stop every service worker, as the browser does when one is idle, and wait for that."""

    def downloaded(self, name: str) -> bytes:
        """Wait for a download that is not empty to end, and return it."""
        file = self.downloads / name

        def whole() -> bool:
            partial = {".part", ".crdownload"} & {path.suffix for path in self.downloads.iterdir()}
            return not partial and file.exists() and file.stat().st_size > 0

        wait_until(whole, f"the download of {name}")
        return file.read_bytes()

    def restart(self) -> None:
        """Quit in good order, and start with the same profile. Every tab is lost."""
        self._quit()
        self.process.wait(PATIENCE_S)
        self.__exit__()
        self.__enter__()

    def __enter__(self) -> Self:
        assert shutil.which(self._program), f"{self._program} is missing. Run `make test-browser`."
        self._sockets = ExitStack()
        address_file = self._address_file()
        address_file.unlink(missing_ok=True)
        own = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [self._program, "--headless", "--remote-debugging-port=0", *self._prepare()],
                env=own | {"HOME": str(self.folder)},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

        def address() -> str:
            assert self.process.poll() is None, self.log.read_text()
            return address_file.read_text() if address_file.exists() else ""

        try:
            self._attach(wait_until(address, self._program))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_error: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._sockets.close()

    def _link(self, url: str) -> Link:
        socket = connect(url, proxy=None, ping_interval=None, max_size=None, max_queue=None)
        return Link(self._sockets.enter_context(socket))

    @abstractmethod
    def _prepare(self) -> list[str]:
        """Write the profile's settings, and return the program's arguments."""

    @abstractmethod
    def _address_file(self) -> Path: ...

    @abstractmethod
    def _attach(self, address: str) -> None: ...

    @abstractmethod
    def _quit(self) -> None: ...
