"""The system's Chromium, driven through Playwright, and one person's tab on the console."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, Locator, expect, sync_playwright

from tests.support.servers import PATIENCE_S, wait_until

# Chromium logs each refusal by the API, and those are what failed states are made of.
_REFUSAL = "Failed to load resource"
_MOST_TABS = 80
_AXE = Path(__file__).parents[2] / "build/console-tools/node_modules/axe-core/axe.min.js"
_SERIOUS_FAULTS = """async () => {
    const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
    return violations
        .filter(({ impact }) => ["serious", "critical"].includes(impact))
        .flatMap(({ id, nodes }) => nodes.map(each => `${id} ${each.html} ${each.failureSummary}`));
}"""
_KEY_TOWARDS = """target => {
    const position = document.activeElement.compareDocumentPosition(target);
    if (position === 0) return null;
    return position & Node.DOCUMENT_POSITION_PRECEDING ? "Shift+Tab" : "Tab";
}"""


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium-headless-shell")
    assert program, "chromium-headless-shell is not installed. Run `make test-console`."
    expect.set_options(timeout=PATIENCE_S * 1000)
    only_loopback = [
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", *only_loopback]
        )


class Console:
    """It keeps each request, and as `faults` each script error and breach of the policy."""

    def __init__(self, browser: Browser, url: str, **options: Any) -> None:
        self.url = url
        self.requests: list[str] = []
        self.faults: list[str] = []
        self.page = page = browser.new_page(**options)
        page.set_default_timeout(PATIENCE_S * 1000)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.faults.append(f"{error}\n{error.stack}"))
        page.on("console", self._note)
        page.goto(url)

    def sign_in(self, token: str) -> None:
        self.page.get_by_label("API token").fill(token)
        self.page.keyboard.press("Enter")
        expect(self.button("Sign out")).to_be_visible()
        self.settle()

    def visit(self, path: str) -> None:
        """Open a page by its address, even if it is the one that is open."""
        self.page.evaluate(
            """hash => {
                history.pushState(null, "", hash);
                dispatchEvent(new Event("hashchange"));
            }""",
            f"#/{path}",
        )
        self.settle()

    def settle(self) -> None:
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def tick(self) -> None:
        """Have the page's live parts poll now, as they do when its tab is looked at again."""
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def act_for(self, tenant: str) -> None:
        self.page.get_by_label("Acting for").select_option(label=tenant)
        self.settle()

    def axe(self) -> list[str]:
        """Return each serious or critical fault that axe finds in the page as it now is."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(f"() => {{ {_AXE.read_text()} }}")
        return self.page.evaluate(_SERIOUS_FAULTS)

    def arrive(self, title: str) -> None:
        expect(self.page.get_by_role("heading", level=1)).to_have_text(title)
        self.settle()

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name: str) -> Locator:
        return self.page.get_by_role("link", name=name, exact=True)

    def card(self, title: str) -> Locator:
        return self.page.get_by_role("region", name=title, exact=True)

    def shows(self, text: str) -> None:
        expect(self.page.get_by_role("main")).to_contain_text(text)

    def comes_to_show(self, text: str, *, within: Locator | None = None) -> None:
        """Wait for a page to learn of a change by itself, without waiting for its next turn."""
        place = within or self.page.get_by_role("main")
        wait_until(lambda: self.tick() or text in place.inner_text(), f"the page to show {text}")

    def type_into(self, label: str, text: str, *keys: str) -> None:
        """Reach a field by keyboard, and type over what it holds."""
        self.press_on(self.page.get_by_label(label, exact=True), "Control+a")
        self.page.keyboard.type(text)
        for key in keys:
            self.page.keyboard.press(key)

    def choose_hours(self, start: str, end: str) -> None:
        self.page.get_by_label("From, in UTC").fill(start[:16])
        self.page.get_by_label("Until, in UTC").fill(end[:16])
        self.press_on(self.button("Show"), "Enter")

    def confirm(self, name: str) -> None:
        self.press_on(self.page.get_by_role("dialog").get_by_role("button", name=name), "Enter")

    def value(self, label: str) -> str:
        """The figure or fact that has this label."""
        return self.page.locator(f"dt:text-is('{label}') + dd").inner_text()

    def rows(self, label: str) -> list[dict[str, str]]:
        table = self.page.get_by_role("table", name=label, exact=True)
        return table.evaluate(
            """table => [...table.tBodies[0].rows].map(row => Object.fromEntries(
                [...row.cells].map(cell => [cell.dataset.label, cell.textContent.trim()])))"""
        )

    def download(self, button: str) -> bytes:
        with self.page.expect_download() as download:
            self.button(button).click()
        return Path(download.value.path()).read_bytes()

    def drop(self, name: str, content: str) -> None:
        files = self.page.evaluate_handle(
            """([name, content]) => {
                const files = new DataTransfer();
                files.items.add(new File([content], name));
                return files;
            }""",
            [name, content],
        )
        self.page.locator(".drop").dispatch_event("drop", {"dataTransfer": files})

    def press_on(self, target: Locator, *keys: str) -> None:
        """Reach `target` with Tab and Shift+Tab alone, and then press `keys`."""
        expect(target).to_be_visible()
        element, tabs = target.element_handle(), 0
        while (key := element.evaluate(_KEY_TOWARDS)) is not None:
            assert (tabs := tabs + 1) < _MOST_TABS, f"The keyboard does not reach {target}."
            self.page.keyboard.press(key)
        for key in keys:
            self.page.keyboard.press(key)

    def _note(self, message: ConsoleMessage) -> None:
        refused = message.text.startswith(_REFUSAL) and "/v1/" in message.location["url"]
        if message.type == "error" and not refused:
            self.faults.append(message.text)
