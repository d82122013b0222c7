"""The application: every route, behind the entrance."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from evenwire_api import console
from evenwire_api.routes import (
    access,
    agent,
    agent_disks,
    agent_releases,
    analyses,
    blobs,
    corpora,
    deploys,
    gateway,
    health,
    hosts,
    images,
    instances,
    jobs,
    loads,
    openstack,
    prices,
    releases,
    schedule_sets,
    services,
    usage,
)
from evenwire_api.web import openapi, problems
from evenwire_api.web.authentication import Authenticator
from evenwire_api.web.entrance import Entrance
from evenwire_api.web.hub import Hub
from evenwire_api.web.metrics import Metrics
from evenwire_control.core.plane import ControlPlane

# Routes are tried in order, so the busiest come first.
_V1 = (
    agent,
    gateway,
    services,
    jobs,
    instances,
    blobs,
    agent_releases,
    agent_disks,
    corpora,
    schedule_sets,
    deploys,
    releases,
    usage,
    prices,
    hosts,
    loads,
    images,
    access,
    analyses,
    openstack,
)


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return self.openapi_schema or openapi.complete(super().openapi())


def create_app(plane: ControlPlane) -> FastAPI:
    app = Application(
        title="Evenwire",
        version=version("evenwire"),
        lifespan=_lifespan,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        # FastAPI's own pages load their scripts from other sites.
        docs_url=None,
        redoc_url=None,
    )
    hub, metrics = Hub(plane.database), Metrics(plane)
    app.state.plane, app.state.hub, app.state.metrics = plane, hub, metrics
    for module in _V1:
        app.include_router(module.router, prefix="/v1")
    app.include_router(health.router)
    console.install(app)
    problems.install(app)
    app.add_middleware(Entrance, Authenticator(plane, hub), metrics)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with asyncio.TaskGroup() as group:
        hub = group.create_task(app.state.hub.run())
        yield
        hub.cancel()
