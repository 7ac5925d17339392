"""Texts as sparse rows of their n-grams, and as a scorer's scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from catneuro.data.text.ngrams import BUCKETS, fit_alphabet, ngrams_of
from catneuro.data.text.scorer import TextScorer

_CHUNK_CHARACTERS = 1_000_000
# An n-gram of one text alone teaches nothing about others, and may be a secret.
_FEWEST_TEXTS = 2
_WORD_EMPHASIS = 1.5


@dataclass(frozen=True)
class Bags:
    """Some texts' n-grams.

    Attributes:
        matrix: For each text and bucket, the count over the root of the text's length.
        lengths: How many n-grams each text has.
        has_words: For each bucket, whether a word or a pair of words fell into it.
    """

    matrix: sparse.csr_array
    lengths: np.ndarray
    has_words: np.ndarray


def _chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    ends = np.cumsum([len(text) + 1 for text in texts])
    starts = np.unique(ends // _CHUNK_CHARACTERS, return_index=True)[1].tolist()
    for start, end in zip(starts, [*starts[1:], len(texts)], strict=True):
        yield texts[start:end]


def bags_of(texts: Sequence[str], alphabet: dict[str, int]) -> Bags:
    """The texts must be `prepared`, and there must be some."""
    has_words = np.zeros(BUCKETS, bool)
    matrices = []
    lengths = []
    for chunk in _chunks(texts):
        ngrams = ngrams_of(chunk, alphabet)
        has_words[ngrams.buckets[: ngrams.words]] = True
        lengths.append(np.bincount(ngrams.texts, minlength=len(chunk)))
        shares = np.maximum(lengths[-1], 1).astype(np.float32) ** -0.5
        entries = (shares[ngrams.texts], (ngrams.texts, ngrams.buckets))
        matrices.append(sparse.csr_array(entries, shape=(len(chunk), BUCKETS)))
    return Bags(sparse.vstack(matrices, "csr"), np.concatenate(lengths), has_words)


def scores_of(scorer: TextScorer, texts: Sequence[str]) -> np.ndarray:
    """A row for each of the `prepared` texts, as the model's file computes it."""
    table = scorer.table.astype(np.float32)
    parts = [np.empty((0, 1 + len(scorer.bias)))]
    for chunk in _chunks(texts) if len(texts) else ():
        bags = bags_of(chunk, scorer.alphabet)
        sums = bags.matrix[:, scorer.buckets] @ table + scorer.bias
        parts.append(np.column_stack([np.log1p(bags.lengths), sums]))
    return np.concatenate(parts, dtype=np.float32)


@dataclass(frozen=True)
class Features:
    """Texts as TF-IDF weights of their commoner n-grams.

    Attributes:
        alphabet: The code of each character that several texts have.
        buckets: The bucket of each column of `matrix`.
        factors: What each column of `Bags.matrix` was multiplied by.
        matrix: A row for each text. The rows have a length of about 1.
        lengths: How many n-grams each text has.
    """

    alphabet: dict[str, int]
    buckets: np.ndarray
    factors: np.ndarray
    matrix: sparse.csr_array
    lengths: np.ndarray

    @staticmethod
    def of(texts: Sequence[str], most: int) -> "Features":
        """Of distinct, `prepared` texts, with at `most` so many columns."""
        alphabet = fit_alphabet(texts)
        bags = bags_of(texts, alphabet)
        counts = np.bincount(bags.matrix.indices, minlength=BUCKETS)
        shared = np.flatnonzero(counts >= _FEWEST_TEXTS)
        buckets = np.sort(shared[np.argsort(-counts[shared], kind="stable")[:most]])
        factors = 1 + np.log(len(texts) / counts[buckets])
        factors[bags.has_words[buckets]] *= _WORD_EMPHASIS
        matrix = bags.matrix[:, buckets]
        squares = np.sum((matrix.data * factors[matrix.indices]) ** 2)
        factors /= np.sqrt(squares / np.count_nonzero(bags.lengths) if squares else 1)
        matrix.data *= factors[matrix.indices].astype(np.float32)
        return Features(alphabet, buckets, factors, matrix, bags.lengths)

    def scorer(self, slopes: np.ndarray, bias: np.ndarray) -> TextScorer:
        """The scorer of a linear model of `matrix`."""
        table = (slopes * self.factors[:, None]).astype(np.float16)
        used = table.any(1)
        return TextScorer(self.alphabet, self.buckets[used], table[used], bias)
