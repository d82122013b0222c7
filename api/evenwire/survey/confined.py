"""The program that a worker starts inside its sandbox, to open a published site's pages."""

import sys

from evenwire.survey.browser import browse, find_browser
from evenwire_clustering.corpus.sites.piped import browse_for

if __name__ == "__main__" and find_browser():
    print("ready", flush=True)
    browse_for(sys.stdin.buffer, sys.stdout.buffer, browse)
