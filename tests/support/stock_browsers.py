"""Stock Chromium and Firefox ESR, headless, behind one small interface.

A debugger on a service worker keeps it alive and changes how navigations reach it. So Chromium is
driven by the DevTools protocol on its pages alone, and Firefox by WebDriver BiDi.
"""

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

from tests.support.ports import free_port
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


class _Link:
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

    def _link(self, url: str) -> _Link:
        socket = connect(url, proxy=None, ping_interval=None, max_size=None, max_queue=None)
        return _Link(self._sockets.enter_context(socket))

    @abstractmethod
    def _prepare(self) -> list[str]:
        """Write the profile's settings, and return the program's arguments."""

    @abstractmethod
    def _address_file(self) -> Path: ...

    @abstractmethod
    def _attach(self, address: str) -> None: ...

    @abstractmethod
    def _quit(self) -> None: ...


class _ChromiumTab(Tab):
    def __init__(self, link: _Link, browser: _Link, target: str) -> None:
        self._link, self.call, self._browser, self._target = link, link.call, browser, target
        self.call("Runtime.enable")
        self.call("Log.enable")

    def go(self, url: str) -> None:
        self.call("Page.navigate", url=url, transitionType="typed")

    def evaluate(self, script: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        if "exceptionDetails" in answer:
            raise BrowserError(_thrown(answer))
        return answer["result"].get("value")

    def errors(self) -> list[str]:
        self.call("Log.enable")  # Any call collects the events that came before it.
        entries = [event["entry"] for event in self._link.heard("Log.entryAdded")]
        return [
            *map(_thrown, self._link.heard("Runtime.exceptionThrown")),
            *(f"{e['text']} {e.get('url', '')}" for e in entries if e["level"] == "error"),
            *(
                " ".join(str(arg.get("value", arg.get("description"))) for arg in event["args"])
                for event in self._link.heard("Runtime.consoleAPICalled")
                if event["type"] == "error"
            ),
        ]

    def as_phone(self, slowdown: int = 4) -> None:
        self.call("Emulation.setDeviceMetricsOverride", **PHONE, deviceScaleFactor=3, mobile=True)
        self.call("Emulation.setCPUThrottlingRate", rate=slowdown)

    def front(self) -> None:
        self.call("Page.bringToFront")

    def close(self) -> None:
        self._browser.call("Target.closeTarget", targetId=self._target)

    def _press(self, x: float, y: float) -> None:
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def _keys(self, text: str) -> None:
        for character in text:
            key: dict[str, Any] = {"key": character, "text": character}
            if character == "\n":
                key = {"key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13}
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, **key)

    def _traverse(self, delta: int) -> None:
        history = self.call("Page.getNavigationHistory")
        entry = history["entries"][history["currentIndex"] + delta]
        self.call("Page.navigateToHistoryEntry", entryId=entry["id"])

    def _reload(self, hard: bool) -> None:
        self.call("Page.reload", ignoreCache=hard)


def _thrown(event: Any) -> str:
    details = event["exceptionDetails"]
    return str(details.get("exception", {}).get("description", details["text"]))


class Chromium(Browser):
    name = _program = "chromium"
    _certificates = ".pki/nssdb"

    def tab(self, url: str | None = None) -> Tab:
        target = self._browser.call("Target.createTarget", url="about:blank")["targetId"]
        link = self._link(f"{self._address}/devtools/page/{target}")
        tab = _ChromiumTab(link, self._browser, target)
        if url:
            tab.go(url)
        return tab

    def stop_workers(self) -> None:
        # This domain speaks to the browser's register of workers, and attaches to none of them.
        for method in ("enable", "stopAllWorkers", "disable"):
            self._blank.call(f"ServiceWorker.{method}")

    def _prepare(self) -> list[str]:
        names = f"MAP *.localhost {self._far}" if self._far else "EXCLUDE *.localhost"
        return [
            f"--user-data-dir={self.profile}",
            f"--host-resolver-rules={names}, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
            "--window-size={width},{height}".format(**DESKTOP),
            "--no-proxy-server",
            "--no-sandbox",
            "--no-first-run",
            "--disable-gpu",
            "--allow-pre-commit-input",
            "--disable-background-networking",
            "--disable-component-update",
            "--password-store=basic",
            "--enable-logging=stderr",
            "about:blank",
        ]

    def _address_file(self) -> Path:
        return self.profile / "DevToolsActivePort"

    def _attach(self, address: str) -> None:
        port, path = address.split()
        self._address = f"ws://127.0.0.1:{port}"
        self._browser = self._link(self._address + path)
        self._browser.call(
            "Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads)
        )

        def pages() -> list[str]:
            targets = self._browser.call("Target.getTargets")["targetInfos"]
            return [target["targetId"] for target in targets if target["type"] == "page"]

        blank = wait_until(pages, "the first tab")[0]
        self._blank = self._link(f"{self._address}/devtools/page/{blank}")

    def _quit(self) -> None:
        self._browser.call("Browser.close")


class _FirefoxTab(Tab):
    def __init__(self, link: _Link, context: str) -> None:
        self._link, self._context = link, context

    def call(self, method: str, **params: Any) -> Any:
        return self._link.call(method, context=self._context, **params)

    def go(self, url: str) -> None:
        # As in Chromium, a navigation that fails or that a script replaces is no error here.
        with suppress(BrowserError):
            self.call("browsingContext.navigate", url=url, wait="interactive")

    def evaluate(self, script: str) -> Any:
        target = {"context": self._context}
        answer = self._link.call(
            "script.evaluate", expression=script, target=target, awaitPromise=True
        )
        if answer["type"] == "exception":
            raise BrowserError(answer["exceptionDetails"]["text"])
        return _plain(answer["result"])

    def errors(self) -> list[str]:
        self._link.call("session.status")  # Any call collects the events that came before it.
        return [
            entry["text"]
            for entry in self._link.heard("log.entryAdded")
            if entry["level"] == "error" and entry["source"].get("context") == self._context
        ]

    def as_phone(self, slowdown: int = 4) -> None:
        self.call("browsingContext.setViewport", viewport=PHONE, devicePixelRatio=3)

    def front(self) -> None:
        self.call("browsingContext.activate")

    def close(self) -> None:
        self.call("browsingContext.close")

    def _press(self, x: float, y: float) -> None:
        steps = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [{"type": "pointerMove", "x": x, "y": y}, *steps])

    def _keys(self, text: str) -> None:
        keys = text.replace("\n", "\ue007")
        self._perform("key", [{"type": t, "value": k} for k in keys for t in ("keyDown", "keyUp")])

    def _perform(self, device: str, actions: list[Any]) -> None:
        source = {"type": device, "id": device, "actions": actions}
        self.call("input.performActions", actions=[source])

    def _traverse(self, delta: int) -> None:
        self.call("browsingContext.traverseHistory", delta=delta)

    def _reload(self, hard: bool) -> None:
        self.evaluate(f"void setTimeout(() => location.reload({json.dumps(hard)}))")


def _plain(remote: Any) -> Any:
    if remote["type"] == "array":
        return [_plain(item) for item in remote.get("value", [])]
    if remote["type"] == "object":
        return {key: _plain(item) for key, item in remote.get("value", [])}
    if remote["type"] == "number" and isinstance(remote["value"], str):
        return None if remote["value"] == "NaN" else float(remote["value"])
    return remote.get("value")


_STOP_FIREFOX_WORKERS = """(async () => {
    const all = Cc["@mozilla.org/serviceworkers/manager;1"]
        .getService(Ci.nsIServiceWorkerManager).getAllRegistrations();
    for (let i = 0; i < all.length; i++)
        await all.queryElementAt(i, Ci.nsIServiceWorkerRegistrationInfo)
            .activeWorker?.terminateWorker();
})()"""


class Firefox(Browser):
    name, _program = "firefox", "firefox-esr"
    _certificates = "profile"

    def tab(self, url: str | None = None) -> Tab:
        context = self._session.call("browsingContext.create", type="tab")["context"]
        tab = _FirefoxTab(self._session, context)
        if url:
            tab.go(url)
        return tab

    def stop_workers(self) -> None:
        windows = self._session.call("browsingContext.getTree", **{"moz:scope": "chrome"})
        window = _FirefoxTab(self._session, windows["contexts"][0]["context"])
        window.evaluate(_STOP_FIREFOX_WORKERS)

    def _prepare(self) -> list[str]:
        settings: dict[str, object] = {
            # Under automation, Firefox would otherwise turn off much that a reader's has on.
            "remote.prefs.recommended": False,
            "browser.aboutwelcome.enabled": False,
            "browser.preonboarding.enabled": False,
            "browser.startup.page": 0,
            "browser.newtabpage.enabled": False,
            "browser.download.folderList": 2,
            "browser.download.dir": str(self.downloads),
            "browser.download.alwaysOpenPanel": False,
            "datareporting.policy.dataSubmissionEnabled": False,
            "devtools.console.stdout.content": True,
            "signon.rememberSignons": False,
            # All but loopback goes to a proxy that is not there, and no name is looked up.
            "network.proxy.type": 1,
            "network.proxy.failover_direct": False,
            "network.proxy.allow_bypass": False,
            "network.dns.forceResolve": self._far or "127.0.0.1",
            "network.dns.native_https_query": False,
            "network.trr.mode": 5,
            "network.connectivity-service.enabled": False,
            "network.captive-portal-service.enabled": False,
            "network.manage-offline-status": False,
        }
        nobody = free_port()
        for scheme in ("http", "ssl"):
            settings[f"network.proxy.{scheme}"] = "127.0.0.1"
            settings[f"network.proxy.{scheme}_port"] = nobody
        lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items()]
        (self.profile / "user.js").write_text("".join(lines))
        size = "--window-size={width},{height}".format(**DESKTOP)
        return ["--profile", str(self.profile), "--remote-allow-system-access", size]

    def _address_file(self) -> Path:
        return self.profile / "WebDriverBiDiServer.json"

    def _attach(self, address: str) -> None:
        self._session = self._link("ws://{ws_host}:{ws_port}/session".format(**json.loads(address)))
        self._session.call("session.new", capabilities={})
        self._session.call("session.subscribe", events=["log.entryAdded"])

    def _quit(self) -> None:
        self._session.call("browser.close")


BROWSERS: dict[str, type[Browser]] = {"chromium": Chromium, "firefox": Firefox}
