import bz2
import gzip
import io
import lzma

import pytest

from evenwire_clustering.core import limits
from evenwire_clustering.corpus import read_corpus, read_corpus_stream
from evenwire_clustering.errors import CorpusError, LimitError
from evenwire_clustering.export import read_assignments, write_assignments, write_corpus
from tests.clustering.makers import contents, documents, read

CLEAN = "name,size\na.html,1234\nb c/é.png,1200000\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Sizes,,\nMay,,\n,,\n,Size (bytes),File Name\n\n,1234,a.html\n,,\n,1200000,b c/é.png",
        'NAME , SIZE\n"b c/é.png", "1,200,000"\n a.html ,"1,234"\n',
        "name;size\na.html;1234,0\nb c/é.png;1.200.000\n",
        "name,size,owner\na.html,1 234 B,x\nb c/é.png,1200000.00,y\nTotal,1201234,\n",
        "name,size\na.html,1234\n# second export\nname,size\nb c/é.png,1200000\n",
        "```csv\n" + CLEAN.replace("size\n", "size\n,(bytes)\n") + "```\n",
        gzip.compress(CLEAN.encode()),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved):
    assert contents(read(saved)) == {"a.html": 1234, "b c/é.png": 1_200_000}


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "no objects"),
        ("name,size\n", "no objects"),
        ("what,ever\nx,y\n", "Line 1: .* not a header"),
        ("name,size\na,1\nb,x\n", "Line 3: the size 'x' is not a number"),
        ("name,size\na,-1\n", "Line 2: the size '-1'"),
        ("name,size\na,1.5\n", "not a whole number"),
        ("name,size\na,1.2 MB\n", "Line 2: the size '1.2 MB' is rounded"),
        ("name,size\na,1.23457E+11\n", "may be rounded"),
        ("name,size (KB)\na,1\n", "Line 1: the sizes are in a rounded unit"),
        ("name,size\na,12.000\n", "thousands or a fraction"),
        ("name;size\na;1,234\n", "thousands or a fraction"),
        ("name,size\na,1,234\n", "Line 2: there are 3 cells under 2 headings"),
        ("name,size\na\n", "Line 2: the size is missing"),
        ("name,size\n,1\n", "Line 2: the name is missing"),
        ('name,size\n"a,1\nb,2\n', "Line 2: the quotes do not pair up"),
        ("name,size,size\na,1,2\n", "could each be the size"),
        ("name,size\na,1\na,2\n", "'a' is listed twice"),
        ("name,size\na/b,1\n/a/./b,2\n", "name one object"),
        ("name,size,weight\na,1,nan\n", "the weight 'nan'"),
        ("name,size,weight\na,1,0\n", "Every weight is 0"),
        ("name,segment,size\nv,0,1\nv,2,1\n", "'v' has no segment 1"),
        ("name,segment,size\nFILM,0,1\nfilm,1,1\n", "'film' has no segment 0"),
        ("name,segment,size\nv,5,1\n", "starts at segment 5"),
        ("name,segment,size,duration\nv,0,1,0\n", "the duration '0'"),
        ("name,size\né,1\n".encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(saved, message):
    with pytest.raises(CorpusError, match=message):
        read(saved)


@pytest.mark.parametrize(
    "saved", ["name,size,weight\na,1,0.25\nb,2,3", "name;size;weight\nb;2;300%\na;1;0,25"]
)
def test_weights_follow_their_objects(saved):
    assert read(saved).weights.tolist() == [0.25, 3]


def test_what_is_left_out_is_noted():
    [note] = read("name,size,wieght\na,1,2\n", pages=False).notes
    assert "'wieght'" in note


def test_segments_may_come_in_any_order_and_count_from_one():
    corpus = read("name,segment,size\nv,10,10\n" + "".join(f"v,{n},{n}\n" for n in range(1, 10)))
    [video] = corpus.titles
    assert corpus.sizes[video.renditions[0].segments].tolist() == list(range(1, 11))


def test_a_title_column_joins_renditions():
    corpus = read("name,segment,size,title\nlow,0,1,film\nhigh,0,9,film\nclip,0,2,\n")
    assert {each.name: len(each.renditions) for each in corpus.titles} == {"clip": 1, "film": 2}


@pytest.mark.parametrize(
    ("limit", "value", "saved"),
    [
        ("MAX_OBJECTS", 1, CLEAN),
        ("MAX_OBJECT_BYTES", 5, CLEAN),
        ("MAX_NAME_CHARACTERS", 6, CLEAN),
        ("MAX_LINE_CHARACTERS", 12, CLEAN),
        ("MAX_LINES", 100, CLEAN + "\n" * 200_000),
        ("MAX_TITLES", 1, "name,segment,size\na,0,1\nb,0,1\n"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_limits_are_enforced(monkeypatch, limit, value, saved):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(LimitError):
        read(saved)


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(CorpusError, match=r"Cannot read .*nowhere.*No such file"):
        read_corpus(tmp_path / "nowhere")


def test_an_upload_is_read_and_left_open():
    stream = io.BytesIO(CLEAN.encode())
    sizes = read_corpus_stream(stream).sizes
    assert (len(sizes), sizes.sum(), stream.closed) == (2, 1_201_234, False)


def test_names_stay_text_in_a_spreadsheet_and_read_back(tmp_path):
    corpus = documents({"=1+1": 1, "-a": 2, " padded ": 3, 'q"uo,te': 4, "two\nlines": 5})
    written = io.StringIO()
    write_corpus(corpus, written)
    assert "\n./=1+1,1" in written.getvalue()
    assert contents(read(written.getvalue())) == contents(corpus)
    with (tmp_path / "a.csv").open("w", newline="") as file:
        write_assignments(corpus, corpus.sizes - 1, file)
    assert read_assignments(tmp_path / "a.csv", corpus).tolist() == (corpus.sizes - 1).tolist()
