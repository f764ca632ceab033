import subprocess
import sys

SCRIPT = """
import sys
from fivefold.cli import main, startup

assert main(["train", sys.argv[1], "--target", "y", "--trials", "3"]) == 0
assert not {"scipy.stats", "scipy.optimize", "pandas"} & sys.modules.keys()

import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

assert KNeighborsClassifier(1).fit(pd.DataFrame({"a": [0, 1]}), [5, 6]).score(pd.DataFrame({"a": [2]}), [6]) == 1

sys.modules["colorsys"] = startup._Deferred("colorsys")
from colorsys import rgb_to_hsv

assert rgb_to_hsv(0, 0, 1) == (2 / 3, 1, 1) and sys.modules["colorsys"].__file__
"""


def test_train_skips_slow_imports_which_still_work_afterwards(tmp_path):
    (data := tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{n / 7},{n > 20}\n" for n in range(50)))
    result = subprocess.run([sys.executable, "-c", SCRIPT, data], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
