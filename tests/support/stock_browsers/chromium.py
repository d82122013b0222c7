"""Chromium, driven by the DevTools protocol on its pages alone."""

from pathlib import Path
from typing import Any

from tests.support.servers import wait_until
from tests.support.stock_browsers.base import DESKTOP, PHONE, Browser, BrowserError, Link, Tab


class _ChromiumTab(Tab):
    def __init__(self, link: Link, browser: Link, target: str) -> None:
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
