"""The API's OpenAPI document, and its fields and operations in a form that is easy to read."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evenwire_control.config import Config
from evenwire_control.plane import ControlPlane

from contract import NOTICE
from evenwire_api.app import create_app

Schema = dict[str, Any]


@cache
def document() -> Schema:
    with TemporaryDirectory() as state:
        return create_app(ControlPlane(Config(state=Path(state)))).openapi()


def as_json() -> str:
    return f'{{ "x-generated": "{NOTICE}",{json.dumps(document(), indent=2)[1:]}\n'
