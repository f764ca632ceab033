"""A set of labels, a ranking, tags, a tree and a spelling. Give a folder to keep the picture of the tree."""

import sys
from pathlib import Path

import numpy as np

import fivefold as ff

X = np.random.default_rng(0).normal(size=(400, 2))
labels = [["warm"] * int(heat > 0) + ["wet"] * int(rain > 0) + ["humid"] * int(min(heat, rain) > 0) for heat, rain in X]
print(ff.ClassifierChain(order=[1, 2, 0], random_state=0).fit(X, labels).predict_labels([[1, 1], [1, -1]]))
print(ff.BinaryRelevance(ff.LogisticRegression()).fit(X, labels).predict_labels([[1, 1], [1, -1]]))
sum_and_gap = np.column_stack([X.sum(axis=1), X[:, 0] - X[:, 1]])
print(ff.MultiOutputRegressor(ff.LinearRegression()).fit(X, sum_and_gap).predict([[3, 1]]).round(2))

grades, queries = np.digitize(X[:, 0] - X[:, 1] ** 2, [-1, 0, 1]), np.arange(400) // 20
ranker = ff.GradientBoostingRanker().fit(X[:300], grades[:300], groups=queries[:300])
print(f"NDCG@10 on new queries: {ranker.score(X[300:], grades[300:], queries[300:]):.3f}")

cities = ["北京", "上海", "南京", "西安"]
tagger = ff.CRF().fit([list(f"我在{city}工作") for city in cities], [["O", "O", "B-LOC", "I-LOC", "O", "O"]] * 4)
print(tagger.predict([list("我在武汉工作")]))

tags, heads, arcs = ["DET", "NOUN", "VERB", "DET", "NOUN"], [2, 3, 0, 5, 3], ["det", "nsubj", "root", "det", "obj"]
texts = "the cat chased a mouse", "a dog watched the cat", "the mouse feared the dog"
parser = ff.DependencyParser().fit([ff.Sentence(text.split(), tags, heads, arcs) for text in texts])
(sentence,) = parser.predict([["a", "fox", "jumped", "the", "fence"]])
print(sentence.draw())

sounds = {"cat": "K AE T", "tax": "T AE K S", "ax": "AE K S", "at": "AE T", "act": "AE K T"}
print(ff.SequenceTransducer().fit(list(sounds), list(sounds.values())).predict(["tact", "cax"]))

if len(sys.argv) > 1:
    Path(sys.argv[1]).mkdir(exist_ok=True)
    ff.plot.dependency_tree(sentence).savefig(Path(sys.argv[1], "tree.png"))
