"""Stock Chromium and Firefox ESR, headless, behind one small interface.

A debugger on a service worker keeps it alive and changes how navigations reach it, so none is
attached to one.
"""

from tests.support.stock_browsers.base import PHONE, Browser, BrowserError, Tab
from tests.support.stock_browsers.chromium import Chromium
from tests.support.stock_browsers.firefox import Firefox

__all__ = ["BROWSERS", "PHONE", "Browser", "BrowserError", "Chromium", "Firefox", "Tab"]

BROWSERS: dict[str, type[Browser]] = {"chromium": Chromium, "firefox": Firefox}
