import gzip

import pytest

import fivefold as ff

CONLLU = """# text = 去吧 del
1\t去\t去\tVERB\tVV\t_\t0\troot\t_\tSpaceAfter=No
2-3\tdel\t_\t_\t_\t_\t_\t_\t_\t_
2\tde\tde\tADP\tP\t_\t3\tcase\t_\t_
3\t10 000\tel\tNUM\tN\t_\t1\tobl\t_\t_
3.1\tgo\t_\t_\t_\t_\t_\t_\t1:conj\t_

1\t#\t_\t_\t_\t_\t_\t_\t_\t_

"""


@pytest.mark.parametrize(
    "saved",
    [
        CONLLU.encode(),
        CONLLU.encode("utf-8-sig"),
        CONLLU.encode("utf-16"),
        CONLLU.replace("\n", "\r\n").encode(),
        CONLLU.rstrip().replace("\n\n", "\n \n\n").encode(),
        gzip.compress(CONLLU.encode()),
    ],
)
def test_conllu_comes_back_as_it_was(saved, tmp_path):
    (tmp_path / "in.conllu").write_bytes(saved)
    sentences = ff.read_conllu(tmp_path / "in.conllu")
    assert sentences == [
        ff.Sentence(["去", "de", "10 000"], ["VERB", "ADP", "NUM"], [0, 3, 1], ["root", "case", "obl"]),
        ff.Sentence(["#"]),
    ]
    ff.write_conllu(sentences, tmp_path / "out.conllu")
    assert (tmp_path / "out.conllu").read_text() == CONLLU


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("de\tde", "de de", "line 4 has 9 columns"),
        ("\t3\tcase", "\t7\tcase", "line 4: the head '7'"),
        ("\t3\tcase", "\t_\tcase", "line 4: the head '_'"),
        ("\t1\tobl", "\t2\tobl", "line 2 is not a tree"),
        ("\n\n1\t#", "\n1\t#", "line 7 has the id '1'.*empty line"),
    ],
)
def test_a_fault_is_named_by_its_line(old, new, words, tmp_path):
    (tmp_path / "in.conllu").write_text(CONLLU.replace(old, new))
    with pytest.raises(ff.InputError, match=words):
        ff.read_conllu(tmp_path / "in.conllu")


def test_columns(tmp_path):
    path = tmp_path / "in.conll"
    path.write_text("-DOCSTART- -X- O\n\n# id = 1\nEU NNP B-ORG\n#  SYM O\n\n\n# SYM O\n")
    assert ff.read_conll(path) == [ff.Sentence(["EU", "#"], ["B-ORG", "O"]), ff.Sentence(["#"], ["O"])]
    path.write_text("a O\n\nb\n")
    with pytest.raises(ff.InputError, match="line 3 has 1 columns"):
        ff.read_conll(path)


@pytest.mark.parametrize(
    "text",
    [
        "1\tEU\tB\n2\t1\tO\n\n1\t#\tO\n",
        "0 EU N B\n1 1 N O\n\n0 # N O\n",
        "Word\tTag\nEU\tB\n1\tO\n\n#\tO\n",
        "# newdoc\nEU\tB\n1\tO\n\n# sent_id=2\n#\tO\n",
        "# id = 1\nEU N N B\n1 N N O\n\n# id = 2\n# N N O\n",
    ],
)
def test_numbers_headings_and_comments_are_not_tokens(text, tmp_path):
    (path := tmp_path / "in.conll").write_text(text)
    assert ff.read_conll(path) == [ff.Sentence(["EU", "1"], ["B", "O"]), ff.Sentence(["#"], ["O"])]


def test_a_file_may_start_with_the_token_of_a_comment(tmp_path):
    (path := tmp_path / "in.conll").write_text("# SYM O\nEU NNP B\n")
    assert ff.read_conll(path) == [ff.Sentence(["#", "EU"], ["O", "B"])]
