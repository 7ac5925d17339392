"""What was learned from a column of text. It holds none of the text."""

import base64
import io
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class TextScorer:
    """Turns a text into a few numbers, by adding up a row for each of its n-grams.

    The sum is divided by the root of the number of n-grams. A text's first score is the
    logarithm of that number, and the others are this sum plus `bias`.

    Attributes:
        alphabet: The code of each known character.
        buckets: The hashes of the n-grams that have a row, in rising order.
        table: Those rows in float16, with a column for each class or target. With
            several columns, most of it is zero and is not stored.
        bias: A number for each column.
    """

    alphabet: dict[str, int]
    buckets: np.ndarray
    table: np.ndarray
    bias: np.ndarray

    @property
    def weight_count(self) -> int:
        return int(np.count_nonzero(self.table)) + len(self.bias)

    def to_text(self) -> str:
        content = io.BytesIO()
        np.savez_compressed(
            content,
            points=np.array([ord(each) for each in self.alphabet]),
            codes=np.array(list(self.alphabet.values())),
            buckets=self.buckets,
            table=self.table,
            bias=self.bias,
        )
        return base64.b64encode(content.getvalue()).decode()

    @staticmethod
    def from_text(text: str) -> "TextScorer":
        arrays = np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)
        characters = map(chr, arrays["points"].tolist())
        alphabet = dict(zip(characters, arrays["codes"].tolist(), strict=True))
        return TextScorer(alphabet, arrays["buckets"], arrays["table"], arrays["bias"])
