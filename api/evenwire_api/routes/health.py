"""What a load balancer and Prometheus read. These need no token."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from evenwire_control.core import readiness

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def check_health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz")
def check_readiness(request: Request) -> dict[str, str]:
    """The database answers, and no disk is full. Jobs wait in their rows for an absent broker."""
    readiness.check_service(request.app.state.plane)
    return {"status": "ok"}


@router.get("/metrics", include_in_schema=False)
def read_metrics(request: Request) -> Response:
    registry = request.app.state.metrics.registry
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
