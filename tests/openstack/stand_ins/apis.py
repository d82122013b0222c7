"""For gunicorn. OpenStack's applications would take its arguments for their own."""

import sys
from importlib import import_module


def load(module):
    sys.argv = sys.argv[:1]
    return import_module(module).application
