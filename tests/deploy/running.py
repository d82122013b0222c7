"""Running a program to its end."""

import subprocess


class Failed(AssertionError):
    """Its text is what the program wrote."""


def run(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    if result.returncode:
        raise Failed(result.stdout + result.stderr)
    return result.stdout
