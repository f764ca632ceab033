import random
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fivefold as ff
from fivefold.learners.bayes import bif

PLAIN = """network unknown {
}
variable rain {
  type discrete [ 2 ] { yes, no };
}
variable hose {
  type discrete [ 3 ] { off, low, high };
}
variable wet {
  type discrete [ 2 ] { yes, no };
}
probability ( rain ) {
  table 0.2, 0.8;
}
probability ( hose ) {
  table 0.5, 0.3, 0.2;
}
probability ( wet | rain, hose ) {
  (yes, off) 0.7, 0.3;
  (yes, low) 0.9, 0.1;
  (yes, high) 1.0, 0.0;
  (no, off) 0.0, 1.0;
  (no, low) 0.4, 0.6;
  (no, high) 0.9, 0.1;
}
"""
TABLES = [[0.2, 0.8], [0.5, 0.3, 0.2], [[[0.7, 0.3], [0.9, 0.1], [1, 0]], [[0, 1], [0.4, 0.6], [0.9, 0.1]]]]
DIALECTS = {
    "bnlearn": PLAIN,
    "JavaBayes": """// Bayesian network
network "My garden" { //3 variables and 3 probability distributions
    property "credal-set; {constant}" ;
}
variable  "rain" { //2 values
    type discrete[2] {  "yes"  "no" };
    property "position = (218, 195)" ;
}
variable  "hose" { type discrete[3] {  "off"  "low"  "high" }; }
variable  "wet" { type discrete[2] {  "yes"  "no" }; }
probability (  "wet"  "rain"  "hose" ) { //3 variable(s) and 12 values
    table
        0.7 0.9 1.0 0.0 0.4 0.9   // it's "wet
        0.3 0.1 0.0 1.0 0.6 0.1 ;
}
probability (  "rain" ) { table 0.2 0.8 ; }
probability (  "hose" ) { table 0.5 0.3 0.2 ; }""",
    "aGrUM, and by hand": """network "garden" {
// written by a tool
   property source http://example.org/it's;
}
probability (rain) { default 2e-1 .8; }
variable rain { property position = (1, 2) ; type discrete[2] {yes, no}; }
/* a comment
   of { two } lines */
VARIABLE hose { type discrete[3] {off, /* seldom */ low, high,} };
variable wet{type discrete[2]{yes no};}
probability (hose) { table 0.5 0.3 0.2 }
probability(wet|rain,hose){default 0.9 0.1;(no,low)0.4 0.6;(yes off) 0.7 0.3;("yes", high) 1 0;( no, off ) 0 1;}""",
}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "net.bif").write_bytes(text.encode(encoding))
        return ff.BayesianNetwork.read_bif(tmp_path / "net.bif")

    return read


def assert_is_the_garden(network):
    for table, expected in zip(network.tables_.values(), TABLES, strict=True):
        assert_allclose(table, expected)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_dialects(read, dialect, newline):
    network = read(DIALECTS[dialect].replace("\n", newline))
    assert network.states_ == {"rain": ["yes", "no"], "hose": ["off", "low", "high"], "wet": ["yes", "no"]}
    assert network.edges_ == network.edges == [("rain", "wet"), ("hose", "wet")]
    assert_is_the_garden(network)


@pytest.mark.parametrize(
    "states",
    [["<5", "5-12", "12+"], ["Asy/Patch", "very low", "property"], ["(0, 1]", "(1, 2.5]", "[3,4)"], ["0", "00", "1.0"]],
)
def test_bare_names_as_pgmpy_writes_them(read, states):
    text = PLAIN.replace("high", states[2]).replace("low", states[1]).replace("off", states[0])
    network = read(text.replace("hose", "garden hose (on?)"))
    assert network.states_["garden hose (on?)"] == states
    assert_is_the_garden(network)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_encodings(read, encoding):
    network = read(PLAIN.replace("rain", "下雨").replace("yes", "是").replace("wet", "草地湿"), encoding)
    assert network.query("下雨") == pytest.approx({"是": 0.2, "no": 0.8})


def test_both_spellings_of_an_accent_are_one_name(read):
    text = PLAIN.replace("variable hose", "variable café").replace("hose", "cafe\u0301")
    assert_is_the_garden(read(text.replace("{ off", "{ e\u0301teint").replace("off", "éteint")))


def test_rounded_probabilities_are_rescaled(read):
    assert_allclose(read(PLAIN.replace("0.5, 0.3, 0.2", "0.33, 0.33, 0.33")).tables_["hose"], 1 / 3)


def test_what_is_written_is_plain_bif(read, tmp_path):
    read(PLAIN).write_bif(tmp_path / "out.bif")
    assert (tmp_path / "out.bif").read_text() == PLAIN


def test_any_names_and_every_digit_come_back(tmp_path):
    names = ["a:b", "x[0]", '"q"', "年龄", "cost $5", "a, b | c", "//", "/*", "{;}", " table ", "two\nlines", "(0, 1]"]
    table = dict(zip(names, np.random.default_rng(0).choice(names, (12, 40)), strict=True))
    network = ff.BayesianNetwork(list(pairwise(names))).fit(table)
    network.write_bif(tmp_path / "out.bif")
    copy = ff.BayesianNetwork.read_bif(tmp_path / "out.bif")
    assert (copy.states_, copy.parents_) == (network.states_, network.parents_)
    assert_array_equal(copy.score_samples(table), network.score_samples(table))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("( rain ) {\n  table", "( rain | wet ) {\n default", "cycle, 'rain' -> 'wet' -> 'rain'"),
        ("[ 3 ]", "[ 4 ]", "line 7: 'hose' should have 4 states"),
        ("off, low, high", "off, low, low", "line 7: 'hose' lists a state twice"),
        ("variable hose", "variable rain", "line 6: variable 'rain' is declared twice"),
        ("discrete [ 3 ]", "continuous", "line 7: expected 'type discrete"),
        ("rain, hose )", "rain, pipe )", "line 18: there is no variable 'pipe'"),
        ("rain, hose )", "rain, rain )", "has a parent twice"),
        ("( hose )", "( \u3000 )", "line 15: expected '\\( variable"),
        ("( hose )", "( rain )", "line 15: 'rain' has a second probability block"),
        ("0.2, 0.8", "0.2, 0.7", "line 13: the probabilities of 'rain' sum to 0.9"),
        ("0.2, 0.8", "0,2, 0,8", "line 13: 'rain' needs 2 probabilities here, not 4"),
        ("0.2, 0.8", "-0.2, 1.2", "'-0.2' is not a probability"),
        ("0.2, 0.8", "NaN, NaN", "'NaN' is not a probability"),
        ("0.2, 0.8", "20%, 80%", "line 13: expected probabilities"),
        ("(no, low) 0.4, 0.6;", "", "'wet' has no probabilities given 'no', 'low'"),
        ("(no, low)", "(no, off)", "line 23: these probabilities of 'wet' were given before"),
        ("(no, low)", "(low, no)", "line 23: 'low, no' is not a state for each parent"),
        (PLAIN, "<?xml version='1.0'?><BIF/>", "XMLBIF"),
        (PLAIN, "", "declares no variable"),
        (PLAIN, "a,b\n1,2\n", "line 1: expected 'network'"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_are_named(read, old, new, message):
    with pytest.raises(ff.InputError, match=f"net.bif.*{message}"):
        read(PLAIN.replace(old, new))


def test_a_small_file_cannot_ask_for_a_huge_table(read):
    text = "".join(f"variable v{at} {{ type discrete[3] {{a, b, c}}; }}" for at in range(30))
    text += "".join(f"probability (v{at}) {{ table 1 0 0; }}" for at in range(1, 30))
    with pytest.raises(ff.InputError, match="'v0', with 29 parents"):
        read(text + f"probability ({' '.join(f'v{at}' for at in range(30))}) {{ default 1 0 0; }}")


def test_an_absent_file(tmp_path):
    with pytest.raises(ff.InputError, match="there is no file"):
        ff.BayesianNetwork.read_bif(tmp_path / "none.bif")


def test_a_file_cut_anywhere_is_refused():
    for length in range(len(PLAIN) - 1):
        with pytest.raises(ff.InputError):
            bif.from_text(PLAIN[:length])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_slip_of_the_hand_gives_a_sound_graph_or_one_line(dialect):
    text, chance = DIALECTS[dialect], random.Random(0)
    for _ in range(400):
        at = chance.randrange(len(text))
        try:
            graph = bif.from_text(text[:at] + chance.choice(["", *'{}()[];,|"/*0 a\n']) + text[at + 1 :])
        except ff.InputError as error:
            assert "\n" not in str(error)
        else:
            graph._check()


def test_a_long_run_of_spaces_is_passed_once(read):
    gap = " \n" * 500_000
    text = PLAIN.replace("off, low", f"off,{gap}, low", 1).replace("unknown {", f"unknown {{ property a{gap}b;")
    assert_is_the_garden(read(text))
