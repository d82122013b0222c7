import csv
import json
import subprocess
import sys

import pytest

from evenwire.cli import main
from tests.clustering.makers import write_tree

FILES = {"a.html": "<img src=https://cdn.example/x>", "b.html": 30, "c.png": 900, "[red]d.png": 990}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    write_tree(tmp_path / "site", FILES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVENWIRE_BROWSER", "none")

    def run(command, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(command.split())
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        if status:
            return printed.err
        return json.loads(printed.out) if "--json" in command else printed.out

    return run


def assignments(path):
    with path.open(newline="") as file:
        return {row["name"]: row["cluster"] for row in csv.DictReader(file)}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_cluster_a_folder(run, tmp_path):
    summary = run("cluster site --no-pages --min-size 2 --assignments out.csv --json")
    assert (summary["ceilings"], summary["padding_bytes"]) == ([31, 990], 91)
    expected = {"a.html": "0", "b.html": "0", "c.png": "1", "[red]d.png": "1"}
    assert assignments(tmp_path / "out.csv") == expected
    assert "exact optimum" in run("cluster site --min-size 2 --objective bytes")


def test_a_site_is_clustered_by_pages_and_priced_by_visits(run, tmp_path):
    pages = {f"p{at}.html": f"<title>{at}</title><img src=c.png>" for at in range(4)}
    write_tree(tmp_path / "site", pages)
    summary = run("cluster site --min-size 3 --assignments out.csv --json")
    assert (summary["objective"], summary["pages"], summary["visit_pages"]) == ("bytes", 6, 10)
    assert summary["visit_wire_bytes"] > summary["visit_direct_bytes"]
    clusters = assignments(tmp_path / "out.csv")
    assert clusters["c.png"] not in {clusters[name] for name in pages}
    [row] = run("plan site --min-size 3 --json")["plan"]
    assert row["times_direct"] == summary["times_direct"]

    run("scan site --output old.jsonl")
    (tmp_path / "site/p0.html").unlink()
    update = "recluster site --min-size 3 --old old.jsonl --old-assignments out.csv --json"
    assert run(update)["deleted"] == run(f"{update} --afresh")["deleted"] == ["p0.html"]


def test_cluster_standard_input():
    command = [sys.executable, "-m", "evenwire", "cluster", "-", "--min-size", "2"]
    table = "name,size,weight\na,1,1\nb,2,9\nc,3,9\nd,4,1\n"
    done = subprocess.run(command, input=table, text=True, capture_output=True, check=True)
    assert "heuristic" in done.stdout


def test_a_video_table_is_assigned_by_video(run, tmp_path):
    write_tree(tmp_path, {"v.csv": "name,segment,size\na,0,5\na,1,5\nb,0,6\n"})
    assert run("cluster v.csv --min-size 2 --assignments out.csv --json")["titles"] == 2
    assert assignments(tmp_path / "out.csv") == {"a": "0", "b": "0"}
    run("scan v.csv --output old.csv")
    update = run("recluster v.csv --min-size 2 --old old.csv --old-assignments out.csv --json")
    assert update["smallest_intersection"] == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cluster missing --min-size 2", "No such file"),
        ("cluster site --no-pages --min-size 5", "fewer objects (4) than min_size (5)"),
        ("cluster site/a.html --min-size 1", "Line 1"),
        ("cluster site --min-size 2 --assignments no/out.csv", "folder that exists"),
        ("cluster site/b.html --min-size 1 --assignments site/b.html", "destroy an input"),
        ("audit-site site --min-size 1 --traces /dev/null", "no traces"),
        ("audit-site site/a.html --min-size 1", "not a folder"),
    ],
)
def test_bad_input_gets_one_message(run, command, message):
    [line] = run(command, status=1).splitlines()
    assert message in line


def test_plan_and_compare(run):
    assert [row["min_size"] for row in run("plan site --no-pages --json")["plan"]] == [2, 4]
    assert run("plan site --no-pages --budget 5% --json")["plan"][0]["min_size"] == 2
    assert "percentage" in run("plan site --budget 5", status=2)
    assert all(name in run("compare site --min-size 2") for name in ("greedy", "Padmé"))


def test_recluster_names_what_is_exposed(run, tmp_path):
    write_tree(tmp_path, {"old.csv": run("scan site")})
    run("cluster site --min-size 2 --assignments out.csv")
    (tmp_path / "site/c.png").unlink()
    printed = run("recluster site --min-size 2 --old old.csv --old-assignments out.csv")
    assert "[red]d.png" in printed


def test_profpace_and_the_sites_audit(run, tmp_path):
    traces = [{"name": name, "ready": [[500, 1000]]} for name in FILES] * 10
    write_tree(tmp_path, {"t.jsonl": json_lines(traces)})
    rows = run("profpace site --min-size 2 --traces t.jsonl --json")["held_out"]
    assert [row["schedules"] for row in rows] == ["unprofiled", "paper", "envelope"]
    assert [(int(row["median_ms"]), row["overruns"]) for row in rows] == [(150, 0), (2, 0), (2, 0)]
    assert "https://cdn.example/x" in run("audit-site site --min-size 2 --traces t.jsonl")


def test_the_sites_audit_fails_for_a_page_that_stands_out(run, tmp_path):
    write_tree(tmp_path / "site", {"b.html": "<img src=c.png>"})
    assert run("audit-site site --min-size 2 --json")["telling_loads"] == []
    assert "Pages stand out" in run("audit-site site --min-size 2 --no-pages", status=1)


def test_the_sites_audit_reports_first_visits_and_passes(run, tmp_path):
    long = "a" * 200 + ".html"
    write_tree(tmp_path / "site", {long: "<p>Long"})
    found = run("audit-site site --min-size 2 --json")["first_visits"]
    assert found["too_long"] == [{"page": long, "padded_length": 512}]
    assert "Long addresses: 1 do not fit" in run("audit-site site --min-size 2")


def test_the_wire_audit_fails_on_a_leak(run, tmp_path):
    for file, step in (("same.jsonl", 0), ("sized.jsonl", 1)):
        records = [{"name": n, "packets": [[0, 9 + at * step]]} for at, n in enumerate(FILES)]
        write_tree(tmp_path, {file: json_lines(records * 8)})
    run("cluster site --no-pages --min-size 4 --assignments out.csv")
    audit = "audit-wire site --assignments out.csv"
    found = run(f"{audit} --shaped same.jsonl --direct sized.jsonl --plot p.svg --json")
    assert (found["direct"]["leaks"], found["shaped"]["leaks"]) == (True, False)
    assert "no leak found" in (tmp_path / "p.svg").read_text()
    assert "apart" in run(f"{audit} --shaped sized.jsonl", status=1)
