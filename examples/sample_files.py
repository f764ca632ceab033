"""Write the small, made-up files that the guides speak of: `python examples/sample_files.py practice`."""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

random = np.random.default_rng(0)


def subscribers(count, first_id, price_rise=0):
    """New customers leave most, and so do those who pay by the month or pay a lot. Some did not give their age."""
    tenure, charges = random.integers(1, 72, count), random.uniform(20, 110, count) + price_rise
    contract = random.choice(["Monthly", "One year", "Two years"], count, p=[0.5, 0.3, 0.2])
    log_odds = -3 + 2.2 * (contract == "Monthly") - 0.05 * tenure + 0.035 * charges
    return pl.DataFrame(
        {
            "id": [f"C{first_id + row}" for row in range(count)],
            "age": np.where(random.random(count) < 0.05, "NA", random.integers(18, 80, count).astype(str)),
            "tenure": tenure,
            "contract": contract,
            "charges": [f"${amount:.2f}" for amount in charges],
            "Churn": np.where(random.logistic(size=count) < log_odds, "Yes", "No"),
        }
    )


def write_tables(folder):
    subscribers(2000, 1000).write_csv(folder / "churn.csv")
    february = subscribers(500, 3000)
    february.drop("Churn").write_csv(folder / "new.csv")
    february.write_csv(folder / "labelled.csv")
    subscribers(500, 4000, price_rise=25).write_csv(folder / "march.csv")

    (folder / "prices.csv").write_text(
        "Prices in spring\n\nday;item;price\n01/03/2024;tea;1,250\n02/03/2024;rice;2,400\n03/04/2024;oil;7,125\n"
    )

    (folder / "sales").mkdir(exist_ok=True)
    for part in range(2):
        price, visits = random.uniform(5, 50, 500), random.poisson(20, 500)
        sold = random.logistic(size=500) < 0.2 * visits - 0.15 * price
        pl.DataFrame({"price": price, "visits": visits, "sold": sold}).write_parquet(folder / f"sales/{part}.parquet")

    words = {"billing": ["invoice", "refund", "charge", "card"], "network": ["signal", "slow", "router", "outage"]}
    topics = random.choice(list(words), 200).tolist()
    common = ["please", "today", "again", "my", "problem", "help"]
    texts = [" ".join(random.choice(words[topic] + common, 8)) for topic in topics]
    pl.DataFrame({"text": texts, "topic": topics[:40] + [None] * 160}).write_csv(folder / "tickets.csv")


def write_tables_without_labels(folder):
    age, income = (np.array([[25, 30], [45, 90], [68, 40]]).repeat(100, axis=0) + random.normal(0, 5, (300, 2))).T
    customers = {"age": age.round(), "income": income.round(1), "visits": random.poisson(age / 8)}
    pl.DataFrame(customers).write_csv(folder / "customers.csv")

    for name, count in ("orders.csv", 300), ("today.csv", 10):
        items = random.integers(1, 9, count)
        total = items * random.uniform(8, 12, count)
        total[-1] *= 40
        pl.DataFrame({"items": items, "total": total.round(2)}).write_csv(folder / name)

    meals = [["bread", "butter", "jam"], ["pasta", "tomatoes", "cheese"], ["milk", "eggs", "flour"]]
    baskets = [[*random.choice(meals[row % 3], 2, replace=False), *["tea"] * (row % 4 == 0)] for row in range(300)]
    (folder / "groceries.csv").write_text("".join(",".join(basket) + "\n" for basket in baskets))


def write_structured_targets(folder):
    tempo, brightness = random.normal(size=(2, 200)).round(2)
    songs = {"tempo": tempo, "brightness": brightness, "happy": tempo + brightness > 0, "calm": tempo < 0}
    pl.DataFrame(songs).write_csv(folder / "songs.csv")

    queries, loops = random.poisson(1, (2, 200))
    tags = [";".join(["sql"] * bool(n) + ["python"] * bool(m)) or "other" for n, m in zip(queries, loops, strict=True)]
    pl.DataFrame({"queries": queries, "loops": loops, "tags": tags}).write_csv(folder / "posts.csv")

    match, freshness = random.random((2, 400)).round(3)
    grade = np.digitize(match + freshness / 2, [0.7, 1.1])
    clicks = pl.DataFrame({"grade": grade, "query": np.arange(400) // 10, "match": match, "freshness": freshness})
    clicks.write_csv(folder / "clicks.csv")
    (folder / "letor.svm").write_text("".join("{} qid:{} 1:{} 2:{}\n".format(*row) for row in clicks.rows()))

    trips = product(["Ada", "Li", "Omar", "Eva"], ["visited", "left", "likes"], ["Paris", "Lima", "Oslo", "Rome"])
    (folder / "names.conll").write_text("".join("{} B-PER\n{} O\n{} B-LOC\n\n".format(*trip) for trip in trips))

    animals, sentences = ["cat", "dog", "fox", "hen"], []
    for subject, verb, thing in product(animals, ["saw", "chased", "feared"], animals):
        tokens = [("the", "DET", 2, "det"), (subject, "NOUN", 3, "nsubj"), (verb, "VERB", 0, "root")]
        tokens += [("a", "DET", 5, "det"), (thing, "NOUN", 3, "obj")]
        line = "{}\t{}\t_\t{}\t_\t_\t{}\t{}\t_\t_\n"
        sentences.append("".join(line.format(place, *token) for place, token in enumerate(tokens, 1)) + "\n")
    (folder / "treebank.conllu").write_text("".join(sentences))
    (folder / "new.conllu").write_text("".join(sentences[5:8]))

    sounds = {"b": "B", "c": "K", "m": "M", "t": "T", "a": "AE", "i": "IH", "o": "AA", "p": "P", "x": "K S"}
    words = ["".join(letters) for letters in product("bcmt", "aio", "ptxm")]
    (folder / "words.tsv").write_text("".join(f"{word}\t{' '.join(map(sounds.get, word))}\n" for word in words))


def write_pictures(folder):
    """A cat has pointed ears, and a dog's hang down."""
    ears = {"cat": [(8, 14), (10, 2), (16, 10), (22, 2), (24, 14)], "dog": [(2, 26), (8, 9), (24, 9), (30, 26)]}
    for pet in ears:
        for place, count in (f"pets/{pet}", 15), (f"more-pets/{pet}", 5), ("photos", 2):
            (folder / place).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                picture, fur = Image.new("L", (32, 32), 255), int(random.integers(0, 150))
                ImageDraw.Draw(picture).polygon(ears[pet], fur)
                ImageDraw.Draw(picture).ellipse((7, 8, 25, 28), fur)
                picture.rotate(random.uniform(-15, 15), fillcolor=255).save(folder / place / f"{pet}{number}.png")


def write_network(folder):
    (folder / "lungs.bif").write_text(
        "network lungs {}\n"
        + "".join(
            f"variable {name} {{ type discrete [2] {{yes, no}}; }}\n" for name in ("smoke", "lung", "tub", "xray")
        )
        + "probability (smoke) { table 0.5, 0.5; }\n"
        "probability (tub) { table 0.01, 0.99; }\n"
        "probability (lung | smoke) { (yes) 0.1, 0.9; (no) 0.01, 0.99; }\n"
        "probability (xray | lung, tub) { (no, no) 0.05, 0.95; default 0.98, 0.02; }\n"
    )


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
    folder.mkdir(exist_ok=True)
    for write in write_tables, write_tables_without_labels, write_structured_targets, write_pictures, write_network:
        write(folder)
    print(*sorted(path.name for path in folder.iterdir()))
