"""Checks of the way to the control plane, made as the agent makes its own calls."""

import time
from collections.abc import Iterator
from email.utils import parsedate_to_datetime

from evenwire_host.control_link.uplink import RejectedError, Uplink, UplinkError
from evenwire_host.core.errors import HostError
from evenwire_host.core.options import Options
from evenwire_host.preflight.findings import Finding, failed, ok, warning

MAX_SKEW_S = 30

_NO_SCHEDULES = "0" * 64


class _Visitor(Uplink):
    def server_time(self) -> float | None:
        url = f"{self._options.url.rstrip('/')}/healthz"
        with self.open("GET", url, token="none") as response:
            try:
                return parsedate_to_datetime(response.headers.get("date", "")).timestamp()
            except ValueError:
                return None

    def is_recognised(self) -> bool:
        """Test the credential by asking for a missing database, which changes nothing.

        A known host gets 404, and any other 401.
        """
        try:
            with self.open("GET", f"schedules/{_NO_SCHEDULES}"):
                return True
        except RejectedError as error:
            return error.status == 404


def check(options: Options, has_join_token: bool) -> Iterator[Finding]:
    try:
        visitor = _Visitor(options)
        server_time = visitor.server_time()
        recognised = visitor.host_id is not None and visitor.is_recognised()
    except UplinkError as error:
        yield failed("control-plane", str(error), _fix_for(error))
        return
    except HostError as error:
        yield failed("control-plane", str(error), "Correct what it names, and check again.")
        return
    yield ok("control-plane", f"{options.url} answers.")
    if server_time is not None:
        yield _clock(time.time() - server_time)
    if recognised:
        yield ok("enrolment", f"The control plane knows this host as {visitor.host_id}.")
        return
    detail = (
        "This host's credential is refused" if visitor.host_id else "This host has not enrolled"
    )
    if has_join_token:
        yield warning("enrolment", f"{detail}, but it has a join token.", "Start the agent anew.")
    else:
        yield failed(
            "enrolment",
            f"{detail}.",
            f"Put a token from `evenwire hosts join-token --host-name {options.name}` in "
            "join-token beside the config file, and start the agent anew.",
        )


def _clock(skew_s: float) -> Finding:
    if abs(skew_s) <= MAX_SKEW_S:
        return ok("clock", "It agrees with the control plane's.")
    return warning(
        "clock",
        f"It is {abs(skew_s):,.0f} s {'ahead of' if skew_s > 0 else 'behind'} the control plane's, "
        "so keys expire and usage is dated at the wrong time.",
        "Run `timedatectl set-ntp true`, or another NTP client.",
    )


def _fix_for(error: UplinkError) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "Set `ca-file` to the control plane's CA, and use a name that its certificate has."
    return "Correct `url`, or let this host connect to it."
