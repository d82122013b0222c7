"""`evenwire demo --site` reads manifests, as a deploy does."""

import json

from tests.clustering.corpus.test_manifest_features import master, variant
from tests.clustering.corpus.test_manifests import media
from tests.clustering.makers import write_tree
from tests.support.servers import evenwire


def test_titles_are_clustered_as_titles_and_their_manifests_look_alike(tmp_path):
    for length in (2, 3):
        files = {"title.m3u8": master(variant("a.m3u8", 10**length), variant("b.m3u8"))}
        for rendition in "ab":
            segments = {f"{rendition}{n}.ts": 1000 * length for n in range(length)}
            files |= segments | {f"{rendition}.m3u8": media(*segments)}
        write_tree(tmp_path / str(length), files)
    result = evenwire("demo", "--site", tmp_path, "--min-size", 2, "--json")
    assert result.returncode == 0, result.stderr
    shown = json.loads(result.stdout)
    assert shown["clustering"]["clusters"] == 1
    assert [each["name"] for each in shown["fetches"]] == ["2/title.m3u8", "3/title.m3u8"]


def test_a_manifest_is_refused_as_a_deploy_refuses_it(tmp_path):
    write_tree(tmp_path, {"live.m3u8": "#EXTM3U\n#EXTINF:2,\n1.ts", "1.ts": 5})
    result = evenwire("demo", "--site", tmp_path, "--min-size", 1)
    assert result.returncode == 1
    assert "A live stream needs constant mode" in " ".join(result.stderr.split())
    passed_over = evenwire("demo", "--site", tmp_path, "--no-manifests")
    assert "The site has 2 objects" in passed_over.stderr
