"""Structured prediction: a target that is a set of labels, a sequence or a tree. The ranker is with `boosting`."""

from typing import Any

from fivefold.base.catalog import Learner

_HERE = "fivefold.learners.structured"
_OF_SEQUENCES: dict[str, Any] = {"tasks": (), "exemptions": {"estimator_checks": "it takes sequences, not a matrix"}}
_OF_VECTORS: dict[str, Any] = {"tasks": (), "exemptions": {"estimator_checks": "its target is a matrix"}}

LEARNERS = (
    Learner("BinaryRelevance", f"{_HERE}.vectors", "binary-relevance", "a classifier for each label", **_OF_VECTORS),
    Learner(
        "ClassifierChain", f"{_HERE}.vectors", "chain", "each label's classifier sees those before it", **_OF_VECTORS
    ),
    Learner("MultiOutputRegressor", f"{_HERE}.vectors", "multi-output", "a regressor for each target", **_OF_VECTORS),
    Learner("CRF", f"{_HERE}.crf.estimator", "crf", "tags a sequence: a conditional random field", **_OF_SEQUENCES),
    Learner("DependencyParser", f"{_HERE}.parser.estimator", "parser", "finds a sentence's tree", **_OF_SEQUENCES),
    Learner(
        "SequenceTransducer",
        f"{_HERE}.transducer.estimator",
        "transducer",
        "rewrites a sequence, as spelling to sound",
        **_OF_SEQUENCES,
    ),
)

STEPS = {
    "chain": f"{_HERE}.crf.chain:Chain",
    "tree_scorer": f"{_HERE}.parser.scorer:TreeScorer",
    "joint_sequences": f"{_HERE}.transducer.joint:JointSequences",
    "ngram_trie": f"{_HERE}.transducer.ngrams:NgramTrie",
}
