"""An audit that fails or is interrupted ends its fetches."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import get_ident

from evenwire.audit.lanes import Routes, direct_lane, direct_url
from evenwire.audit.site import Visit
from evenwire.errors import EvenwireError
from evenwire.observer import StreamObserver
from tests.support.servers import PATIENCE_S, wait_until


def test_closing_a_lane_ends_a_fetch_even_if_descriptors_are_reused(tmp_path, monkeypatch):
    with ThreadPoolExecutor(1) as thread, ExitStack() as sockets:
        silent = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
        silent.settimeout(PATIENCE_S)
        url = direct_url("http://{}:{}".format(*silent.getsockname()))
        fetcher = thread.submit(get_ident).result()
        close = StreamObserver.__exit__

        def reuse_and_close(observer, *_):
            for each in (*socket.socketpair(), *socket.socketpair()):
                sockets.enter_context(each)
            close(observer)

        monkeypatch.setattr(StreamObserver, "__exit__", reuse_and_close)
        with direct_lane(Routes(url, tmp_path, "", False, {})) as lane:
            fetch = thread.submit(lane.record, Visit("a", 1, 1, ("a",)))
            assert sockets.enter_context(silent.accept()[0]).recv(6) == b"GET /a"
            wait_until(lambda: sys._current_frames()[fetcher].f_code.co_name == "read", "a read")
        assert isinstance(fetch.exception(PATIENCE_S), EvenwireError)
