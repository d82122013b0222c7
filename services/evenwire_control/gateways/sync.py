"""The call that each gateway makes every second. It writes only if public readers have spent."""

from evenwire_control.core import clock
from evenwire_control.core.plane import ControlPlane
from evenwire_control.gateways import routes, spending
from evenwire_control.gateways.protocol import SyncAnswer, SyncRequest


def answer(plane: ControlPlane, request: SyncRequest) -> SyncAnswer:
    day, spent = request.day, request.spent
    # A gateway whose clock is wrong still needs its routes.
    if abs(day - clock.today()) > spending.CLOCKS_AGREE_WITHIN:
        day, spent = clock.today(), {}
    with plane.read() as scope:
        version = routes.version(scope)
        services = None if version == request.version else routes.listed(scope)
        elsewhere = spending.elsewhere(scope, day, request.gateway)
        risen = spending.news(scope, day, request.gateway, spent)
    if risen:
        with plane.write() as scope:
            spending.record(scope, day, request.gateway, risen)
    return SyncAnswer(version=version, services=services, day=day, spent_elsewhere=elsewhere)
