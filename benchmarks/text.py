"""Accuracy on messages, beside TF-IDF with logistic regression.

    python benchmarks/text.py TABLE... [--budget SECONDS]

Each table is a CSV file with the text in its first column. The other columns are the
label, or several yes/no targets, whose accuracy is the mean over the targets. Repeated
texts are dropped, and 30% of the rows are tested on. The budget is of CPU time.

The peer is tried with words and their pairs, and with runs of characters, each with
three penalties. It is chosen on a fifth of the training rows and then fitted to all.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cpu_clock import cpu_clock
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from catneuro import CATNeuroClassifier

INVERSE_PENALTIES = (1, 10, 100)
VECTORISERS = {
    "words": TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2),
    "characters": TfidfVectorizer(
        analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True, min_df=2
    ),
}


def regression(inverse_penalty: float, y: np.ndarray) -> Any:
    model = LogisticRegression(C=inverse_penalty)
    return OneVsRestClassifier(model) if y.ndim > 1 else model


def tuned_peer(
    vectoriser: TfidfVectorizer, texts: list[str], y: np.ndarray
) -> tuple[float, Pipeline]:
    """Its accuracy on the rows that chose its penalty, and the refitted model."""
    known, held, known_y, held_y = train_test_split(
        texts, y, test_size=0.2, random_state=0
    )
    vectoriser = clone(vectoriser)
    matrix = vectoriser.fit_transform(known)
    held_matrix = vectoriser.transform(held)
    scores = {}
    for each in INVERSE_PENALTIES:
        guesses = regression(each, y).fit(matrix, known_y).predict(held_matrix)
        scores[each] = float(np.mean(guesses == held_y))
    best = max(scores, key=scores.__getitem__)
    return scores[best], make_pipeline(vectoriser, regression(best, y)).fit(texts, y)


def measured(path: Path, budget_s: float) -> dict[str, Any]:
    table = pd.read_csv(path).dropna()
    table = table.drop_duplicates(table.columns[0])
    train, test, train_y, test_y = train_test_split(
        table.iloc[:, 0].tolist(),
        table.iloc[:, 1:].to_numpy().squeeze(),
        test_size=0.3,
        random_state=0,
    )

    def accuracy(model: Any) -> float:
        return round(100 * float(np.mean(model.predict(test) == test_y)), 1)

    began = time.process_time()
    with cpu_clock():
        ours = CATNeuroClassifier(budget_s=budget_s, random_state=0).fit(train, train_y)
    seconds = time.process_time() - began
    peers = {
        name: tuned_peer(each, train, train_y) for name, each in VECTORISERS.items()
    }
    chosen = max(peers.values(), key=lambda each: each[0])[1]
    return {
        "table": path.stem,
        "rows": len(table),
        "outputs": len(ours.classes_),
        "ours": accuracy(ours),
        **{name: accuracy(peer) for name, (_, peer) in peers.items()},
        "chosen peer": accuracy(chosen),
        "weights": ours.n_weights_,
        "kB": round(len(ours.model_.content) / 1000),
        "seconds": round(seconds, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--budget", type=float, default=12)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    results = pd.DataFrame(
        measured(path, arguments.budget) for path in arguments.tables
    )
    print(results.to_string(index=False))
    lead = results["ours"] - results["chosen peer"]
    print(f"Lead over the chosen peer: {lead.mean():+.1f}, at worst {lead.min():+.1f}")


if __name__ == "__main__":
    main()
