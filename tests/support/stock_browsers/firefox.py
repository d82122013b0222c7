"""Firefox ESR, driven by WebDriver BiDi."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from tests.support.ports import free_port
from tests.support.stock_browsers.base import DESKTOP, PHONE, Browser, BrowserError, Link, Tab


class _FirefoxTab(Tab):
    def __init__(self, link: Link, context: str) -> None:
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
