"""From texts to the hashes of their words, pairs of words and runs of characters.

It is all arithmetic on the codes of characters, which `catneuro.export.text_graph`
repeats in the model's file. A run that is resumed has a scorer of these hashes, so they
must not change.
"""

import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np

LONGEST = 4000
"""Only so many characters of a cell are read."""

BUCKETS = 1 << 20
MODULUS = (1 << 31) - 1
MULTIPLIER = 1_103_515_245
RUN_LENGTH = 4
PLACE_FACTORS = np.array([pow(MULTIPLIER, 7 + at, MODULUS) for at in range(16)])
"""A word's hash adds up its codes, each times the factor of its place."""

# A code above zero is a letter or a digit, which joins its neighbours into a word. A
# code below zero is a word by itself, as are punctuation, emoji and Chinese characters.
SPACE = 0
UNKNOWN = 1

_FEWEST_TEXTS = 2
_LAST_SPACE = 0x3000


@dataclass(frozen=True)
class Ngrams:
    """Some texts' n-grams.

    Attributes:
        buckets: Each one's hash.
        texts: The number of each one's text.
        words: How many of the first are words or pairs of words.
    """

    buckets: np.ndarray
    texts: np.ndarray
    words: int


def prepared(text: str) -> str:
    """A cell as the model takes it: cut, and with its accents stored in one way."""
    encodable = text[: 4 * LONGEST].encode(errors="replace").decode().replace("\0", " ")
    return unicodedata.normalize("NFC", encodable)[:LONGEST]


def _folded(character: str) -> str:
    """The same for both cases of a letter, and for its wide and narrow forms."""
    plain = unicodedata.normalize("NFKC", character)
    if len(plain) > 1:
        plain = character
    return plain.upper().lower() if len(plain.upper()) == 1 else plain.lower()


def _stands_alone(character: str) -> bool:
    """Wide letters are those of Chinese, Japanese and Korean, where one is a word."""
    is_in_words = unicodedata.category(character)[0] in "LNM"
    return not is_in_words or unicodedata.east_asian_width(character) == "W"


@cache
def _spaces() -> list[str]:
    return list(filter(str.isspace, map(chr, range(_LAST_SPACE + 1))))


def fit_alphabet(texts: Sequence[str]) -> dict[str, int]:
    """The code of each character that several texts have, in any of its cases."""
    seen = Counter(chain.from_iterable(map(set, texts)))
    folded = {character: _folded(character)[0] for character in seen}
    counts: Counter[str] = Counter()
    for character, count in seen.items():
        counts[folded[character]] += count
    common = sorted(each for each, count in counts.items() if count >= _FEWEST_TEXTS)
    codes = {
        character: -code if _stands_alone(character) else code
        for code, character in enumerate(common, UNKNOWN + 1)
    }
    alphabet = {each.upper(): code for each, code in codes.items()}
    alphabet |= {each: codes[folded[each]] for each in seen if folded[each] in codes}
    alphabet |= codes
    alphabet |= dict.fromkeys(_spaces(), SPACE)
    return {each: code for each, code in sorted(alphabet.items()) if len(each) == 1}


def _codes(
    texts: Sequence[str], alphabet: dict[str, int]
) -> tuple[np.ndarray, np.ndarray]:
    """All characters' codes and their texts' numbers. Several spaces become one."""
    joined = "".join(f" {text} " for text in texts)
    points = np.frombuffer(joined.encode("utf-32-le"), "<u4")
    by_point = np.full(sys.maxunicode + 1, UNKNOWN, np.int32)
    by_point[[ord(each) for each in alphabet]] = list(alphabet.values())
    codes = by_point[points].astype(np.int64)
    owners = np.repeat(np.arange(len(texts)), [len(text) + 2 for text in texts])
    kept = np.ones(len(codes), bool)
    kept[1:] = (codes[1:] != SPACE) | (codes[:-1] != SPACE) | (np.diff(owners) > 0)
    return codes[kept], owners[kept]


def _runs(
    items: np.ndarray, owners: np.ndarray, firsts: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """The hash and the text of each run of so many items. Hashes start at `firsts`."""
    hashes = firsts
    for further in range(1, length):
        hashes = (hashes[:-1] * MULTIPLIER + items[further:]) % MODULUS
    is_whole = owners[: 1 - length] == owners[length - 1 :]
    return hashes[is_whole], owners[length - 1 :][is_whole]


def _words(codes: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each word's hash and its text's number."""
    is_letter = codes > SPACE
    begins = codes != SPACE
    begins[1:] &= ~(is_letter[1:] & is_letter[:-1])
    starts = np.flatnonzero(begins)
    if not len(starts):
        return starts, starts
    places = np.arange(len(codes)) - starts[np.cumsum(begins) - 1]
    terms = codes * PLACE_FACTORS[places % len(PLACE_FACTORS)]
    return np.add.reduceat(terms, starts) % MODULUS, owners[starts]


def ngrams_of(texts: Sequence[str], alphabet: dict[str, int]) -> Ngrams:
    """The n-grams of texts that are `prepared`."""
    codes, owners = _codes(texts, alphabet)
    words, word_owners = _words(codes, owners)
    pairs, pair_owners = _runs(words, word_owners, words, 2)
    runs, run_owners = _runs(codes, owners, codes + MULTIPLIER, RUN_LENGTH)
    return Ngrams(
        buckets=(np.concatenate([words, pairs, runs]) % BUCKETS).astype(np.int32),
        texts=np.concatenate([word_owners, pair_owners, run_owners], dtype=np.int32),
        words=len(words) + len(pairs),
    )
