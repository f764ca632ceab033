import os
import subprocess
import sys
import unicodedata

import pytest
from PIL import Image

from fivefold import InputError
from fivefold.data.media import learn_media, listing, texts


@pytest.fixture
def learn(put, tmp_path):
    """Make some files under `data`, and return the step, the table and the warnings as one text."""

    def learn(*names):
        (tmp_path / "data").mkdir(exist_ok=True)
        for name in names:
            if name.lower().endswith(".png"):
                Image.new("L", (8, 8)).save(put(f"data/{name}"))
            else:
                put(f"data/{name}", "some words")
        notes = []
        return *learn_media(tmp_path / "data", notes.append), "\n".join(notes)

    return learn


def test_files_are_sorted_and_labelled_by_their_top_folder_as_text(learn):
    media, table, notes = learn("猫/b.txt", "01/deep/er/z.TXT", "NA/2.md", "猫/a.txt", "NA/10234")
    assert table.columns == ["file", "label", "text"] and not media.feature_names and not notes
    assert table["file"].to_list() == ["01/deep/er/z.TXT", "NA/10234", "NA/2.md", "猫/a.txt", "猫/b.txt"]
    assert table["label"].to_list() == ["01", "NA", "NA", "猫", "猫"]


def test_clutter_is_passed_over_in_silence(learn):
    clutter = [".DS_Store", "a/._1.png", "a/Thumbs.db", "__MACOSX/a/1.png", ".ipynb_checkpoints/1.png", "b/desktop.ini"]
    _, table, notes = learn("a/1.png", "b/1.PNG", *clutter)
    assert table["file"].to_list() == ["a/1.png", "b/1.PNG"] and not notes


def test_captions_strays_and_loose_files_are_named(learn):
    _, table, notes = learn("a/1.png", "a/1.txt", "b/1.png", "b/1.txt", "b/2.pdf", "cover.png")
    assert table["file"].to_list() == ["a/1.png", "b/1.png"]
    assert "3 other files: 'a/1.txt', 'b/1.txt', 'b/2.pdf'" in notes and "no class folder: 'cover.png'" in notes


def test_a_lone_folder_around_the_classes_is_entered(learn):
    _, table, notes = learn("pets/cat/1.txt", "pets/dog/1.txt", "pets/README.txt")
    assert table["label"].to_list() == ["cat", "dog"] and "took the classes from" in notes


@pytest.mark.parametrize("classes", [["car", "train"], ["invalid", "valid"], ["control", "test"]])
def test_classes_may_be_named_like_parts_of_a_data_set(learn, classes):
    assert learn(*(f"{name}/1.txt" for name in classes))[0].classes == classes


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "holds no pictures, recordings or text files;"),
        (["sales.csv"], "only 'sales.csv'"),
        (["1.png", "2.png"], "has no class folders"),
        (["cat/1.png", "cat/2.png"], "only one class folder, 'cat'"),
        (["cat/1.png", "dog/1.txt"], "pictures in only one class folder"),
        (["cat/1.png", "dog/1.jpg"], "readable pictures in only one class folder"),
        (["cat/1.jpg", "dog/1.heic"], "cannot read 'cat/1.jpg', nor 1 other file: .*save it as PNG"),
        (["cat/1.png", "dog/1.wav"], "mixes 1 picture and 1 recording"),
        (["train/a/1.txt", "train/b/1.txt", "test/a/1.txt"], "train on '.*data/train', and test .* '.*data/test'"),
        (["set/seg_train/a/1.txt", "set/seg_test/a/1.txt", "set/more/1.txt"], "train on '.*data/set/seg_train'"),
        (["训练集/1.txt", "测试集/1.txt"], "not classes"),
    ],
)
def test_a_folder_that_cannot_be_learnt_gets_one_clear_line(learn, names, message):
    with pytest.raises(InputError, match=message) as error:
        learn(*names)
    assert "\n" not in str(error.value)


def test_unreadable_files_are_named_and_many_are_summed_up(learn):
    media, table, notes = learn("a/1.png", "b/1.png", *(f"c/{i:02}.jpg" for i in range(30)))
    assert len(table) == 2 and media.classes == ["a", "b"]
    assert "skipped 'c/00.jpg': it is not a picture" in notes and "30 unreadable files" in notes
    assert "no file could be read in 'c'" in notes and notes.count("\n") == 11


def test_links_are_followed_but_not_round_a_loop_and_a_pipe_is_not_opened(learn, put, tmp_path):
    put("data/a/back").symlink_to(tmp_path / "data")
    put("data/a/out").symlink_to(tmp_path)
    put("data/a/self.txt").symlink_to("self.txt")
    put("data/a/broken.txt").symlink_to("nowhere")
    put("data/b").symlink_to(put("elsewhere/1.txt", "words").parent)
    os.mkfifo(put("data/a/pipe.txt"))
    put("data/a/empty.txt", "")
    _, table, notes = learn("a/1.txt")
    assert table["file"].to_list() == ["a/1.txt", "b/1.txt"]
    assert all(f"'a/{name}'" in notes for name in ["back", "out", "self.txt", "broken.txt", "pipe.txt", "empty.txt"])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_become_valid_text(learn):
    _, table, _ = learn(os.fsdecode(b"\xc3\xa8\xff/\xfe.png"), unicodedata.normalize("NFD", "café/1.png"))
    assert table["file"].to_list() == ["café/1.png", "è\\xff/\\xfe.png"]


def test_read_takes_a_file_a_folder_or_a_list(learn, put, tmp_path):
    media, table, _ = learn("a/1.txt", "a/more/2.txt", "b/1.txt")
    data = tmp_path / "data"
    assert media.read(data, labelled=True).equals(table) and media.read(str(data)).equals(table.drop("label"))
    assert media.read(data / "b")["file"].to_list() == ["1.txt"]
    assert media.read(put("one.dat", "hello")).rows() == [(str(tmp_path / "one.dat"), "hello")]
    listed = media.read([data / "b/1.txt", data / "a/more/2.txt", data / "b"], labelled=True)
    assert listed["file"].to_list() == [str(data / name) for name in ["b/1.txt", "a/more/2.txt", "b/1.txt"]]
    assert listed["label"].to_list() == ["b", "a", "b"]


def test_labelled_files_may_be_of_one_class_or_a_new_one(learn, put, tmp_path):
    media, _, _ = learn("a/1.txt", "a/more/2.txt", "b/1.txt")
    put("few/b/day1/1.txt", "words"), put("new/c/1.txt", "words")
    labels = [media.read(tmp_path / name, labelled=True)["label"].to_list() for name in ["data/a", "few", "new"]]
    assert labels == [["a", "a"], ["b"], ["c"]]


def test_read_refuses_what_it_cannot_use(learn, put, tmp_path):
    media, _, _ = learn("a/1.png", "b/1.png")
    for source, message in [
        (tmp_path / "absent.png", "there is no file or folder"),
        (put("words/1.txt", "words").parent, "takes pictures, .* holds none, only '1.txt'"),
        (tmp_path / "words/1.txt", "not a picture"),
        ([], "is empty"),
        ([{"x": 1}], "takes paths of pictures"),
        (7, "takes paths of pictures"),
    ]:
        with pytest.raises(InputError, match=message):
            media.read(source)


def test_a_model_of_text_does_not_read_a_picture_as_text(learn, put):
    with pytest.raises(InputError, match="the model takes text files"):
        learn("a/1.txt", "b/1.txt")[0].read(put("1.ppm", "P1 1 1 0"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_text_is_the_same_in_every_usual_encoding(learn, put, encoding):
    text = "这家餐厅的服务非常好，菜也很好吃。\n我们下次还会再来，推荐给大家。"
    path = put("review.txt", (text + "\n").replace("\n", "\r\n").encode(encoding))
    assert learn("a/1.txt", "b/1.txt")[0].read(path)["text"].to_list() == [text]


def test_the_limits_on_text_and_on_files_are_named(learn, put, monkeypatch):
    os.truncate(put("data/a/long.txt", ""), texts.MAX_BYTES + 1)
    with pytest.raises(InputError, match=r"long\.txt.*limit of 10,000,000"):
        learn("b/1.txt")
    monkeypatch.setattr(listing, "MAX_FILES", 3)
    with pytest.raises(InputError, match="limit of 3 files"):
        learn()


@pytest.mark.parametrize("suffix", ["jpg", "wav", "txt"])
def test_only_text_is_read_without_the_extra_and_nothing_needs_scikit_learn(put, tmp_path, suffix):
    put(f"a/1.{suffix}", "words"), put(f"b/1.{suffix}", "words")
    script = (
        "import sys; sys.modules.update(PIL=None, soundfile=None, sklearn=None)\n"
        "from fivefold.data.media import learn_media; learn_media('.')"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 if suffix == "txt" else 'pip install ".[media]"' in done.stderr.splitlines()[-1]
