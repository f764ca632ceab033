import re
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fivefold as ff


def accuracy(folder):
    model = ff.train(folder / "train", test=folder / "test", trials=1, folds=2, models="logistic")
    assert not model.warnings
    return model.test["accuracy"]["value"]


def test_handwritten_digits(shared_data, put, tmp_path):
    rows = np.loadtxt(shared_data / "special/mnist-5k.csv.gz", np.uint8, delimiter=",", skiprows=1)
    for i, row in enumerate(rows):
        Image.fromarray(row[:-1].reshape(28, 28)).save(put(f"{'train' if i % 5 else 'test'}/{row[-1]}/{i}.png"))
    assert accuracy(tmp_path) >= 0.95


def test_spoken_digits_on_the_official_split(shared_data, put, tmp_path):
    with tarfile.open(shared_data / "special/spoken-digits.tar.gz") as archive:
        for member in archive:
            digit, speaker, take = Path(member.name).stem.split("_")
            part = "test" if int(take) < 5 else "train"
            put(f"{part}/{digit}/{speaker}{take}.wav", archive.extractfile(member).read())
    assert accuracy(tmp_path) >= 0.93


@pytest.mark.parametrize("from_file", [True, False])
def test_the_example_learns_tic_tac_toe_better_from_lines_than_from_squares(shared_data, from_file):
    script = Path(__file__).parents[3] / "examples/game_boards.py"
    arguments = [shared_data / "special/tic-tac-toe.csv"] if from_file else []
    printed = subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True, check=True).stdout
    by_square, by_line = map(float, re.findall(r"([\d.]+)%", printed))
    assert printed.startswith("958 boards") and by_square < by_line == 100
