"""The hashing in a model's file gives what training computed, for any text."""
# ruff: noqa: RUF001

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from catneuro.data.text.features import Features, scores_of
from catneuro.data.text.ngrams import LONGEST, prepared
from catneuro.export.ports import Port, finished_model
from catneuro.export.runtime import session_of
from catneuro.export.text_graph import write_scores
from catneuro.network.onnx_writer import OnnxWriter

PIECES = [
    *("the ", "Card", " CAFÉ", "cafe\u0301", "Straße", "İı", "ΟΔΟΣ", "да ", "ＡＢ"),
    *(
        "退款",
        "。",
        "สวัสดี",
        "안녕",
        "مرحبا",
        "😡",
        "👩‍👩‍👧",
        "404",
        "!",
        "'",
        "padding",
    ),
    *(" ", "  ", "\n", "\t", "\xa0", "\u3000", "\0", "\x02", "\ud83d", "x" * 40),
]
EDGES = ["", " ", "a", "!", "\n\n", "qqq zzz", "the card " * LONGEST]


def random_texts(rng, count):
    sizes = rng.integers(12, size=count)
    picks = (rng.integers(len(PIECES), size=size) for size in sizes)
    return [prepared("".join(PIECES[at] for at in each)) for each in picks]


def scorer_and_session(outputs, texts=None):
    rng = np.random.default_rng(outputs)
    features = Features.of(texts or sorted(set(random_texts(rng, 150))), 5000)
    slopes = rng.normal(size=(len(features.buckets), outputs))
    slopes *= rng.random(slopes.shape) < 0.5
    scorer = features.scorer(slopes, rng.normal(size=outputs).astype(np.float32))
    graph = OnnxWriter({}, {})
    scores = Port(write_scores(graph, scorer, "in"), TensorProto.FLOAT, (1 + outputs,))
    inputs = {"cells": Port("in", TensorProto.STRING)}
    content = finished_model(graph, inputs, {"scores": scores}, {})
    onnx.checker.check_model(content, full_check=True)
    session = session_of(content)

    def run(texts):
        return session.run(None, {"cells": np.array(texts, object)})[0]

    return scorer, run


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_graph_agrees_with_training_in_any_batch(outputs):
    scorer, run = scorer_and_session(outputs)
    texts = [*random_texts(np.random.default_rng(9), 200), *EDGES]
    together = run(texts)
    expected = scores_of(scorer, [prepared(each) for each in texts])
    assert together == pytest.approx(expected, rel=1e-4, abs=1e-4)
    assert together[:200].std(0).min() > 0.3
    alone = np.vstack([run([each]) for each in texts[-30:]])
    assert alone == pytest.approx(together[-30:], rel=1e-6)
    assert run(["", ""]) == pytest.approx(scores_of(scorer, ["", ""]))


def test_case_and_spacing_change_nothing():
    _, run = scorer_and_session(1)
    first, *others = run(["the café да", "THE CAFÉ ДА", " The\n café\u3000да  "])
    assert all(np.array_equal(first, each) for each in others)
    assert not np.allclose(first, run(["café the да"]))


def test_texts_without_a_common_n_gram_give_the_bias():
    scorer, run = scorer_and_session(3, ["a", ""])
    assert not len(scorer.buckets)
    assert run(["a", "bcd"])[:, 1:] == pytest.approx(np.tile(scorer.bias, (2, 1)))
