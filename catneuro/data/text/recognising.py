"""Telling a column of messages from one of labels, of names or of identifiers."""

import re
import unicodedata

import numpy as np
import pandas as pd

from catneuro.data.personal import is_contact, names_messages, names_people
from catneuro.data.spelling import MISSING

_JUDGED_CELLS = 500
_JUDGED_CHARACTERS = 300
_FEWEST_TEXTS = 5
_MANY_TEXTS = 30
# Shares of the distinct cells that must read as messages.
_SOME = 0.35
_MOST = 0.6
# So large a share of rows in rare values would be lost among categories.
_RARE_SHARE = 0.2

_FEWEST_WORDS = 3
_LONGEST_NAME = 4
_LONGEST_ADDRESS = 9
_NAME_PARTICLE = re.compile(
    "al|b[ei]n|d[aeiou]|d[ao]s|del(la)?|de[nr]|e|el|ibn|l[ae]|te[nr]|v[ao]n|y|zu"
)
# Scripts without spaces between their words, and Korean, whose words are long.
_UNSPACED = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]"
)
_NO_WORD = re.compile(r"[\d@/\\]|\w\.\w")


def _word_counts(text: str) -> tuple[float, float]:
    """How many words it has, and how many of them could be no part of a name."""
    unspaced = len(_UNSPACED.findall(text)) / 2
    emoji = sum(unicodedata.category(each) == "So" for each in text)
    tokens = [each for each in text.split() if not _NO_WORD.search(each)]
    words = [each for each in tokens if any(map(str.isalpha, _UNSPACED.sub("", each)))]
    lower = filter(str.islower, words)
    common = [each for each in lower if not _NAME_PARTICLE.fullmatch(each)]
    return len(words) + unspaced + emoji, len(common) + unspaced / 2 + emoji


def word_count(text: str) -> float:
    """Without numbers and codes. Two characters of Chinese count as a word."""
    return _word_counts(text[:_JUDGED_CHARACTERS])[0]


def is_message(text: str, may_be_a_name: bool = False) -> bool:
    """Whether a cell reads as something that was said, not as a name or an address.

    Example:
        >>> is_message("where is my card?"), is_message("Ada King Lovelace")
        (True, False)
    """
    words, common = _word_counts(text[:_JUDGED_CHARACTERS])
    if words > _LONGEST_ADDRESS:
        return True
    if may_be_a_name or is_contact(text):
        return common > _LONGEST_NAME
    return words > _LONGEST_NAME or (words >= _FEWEST_WORDS and common > 0)


def _is_wording(text: str) -> bool:
    """Whether it has a word or an emoji at all, and is no address."""
    return word_count(text) > 0 and not is_contact(text)


def holds_text(name: str, cells: pd.Categorical, fewest_rows: int) -> bool:
    """Whether a column is better read by its words than as categories.

    A category needs `fewest_rows` to be learned.
    """
    counts = pd.Series(np.bincount(cells.codes, minlength=len(cells.categories)))
    counts = counts.set_axis(cells.categories).drop(list(MISSING), errors="ignore")
    counts = counts[counts > 0]
    if len(counts) < _FEWEST_TEXTS:
        return False
    is_varied = counts[counts < fewest_rows].sum() >= _RARE_SHARE * counts.sum()
    if not is_varied and len(counts) < _MANY_TEXTS:
        return False
    # By their hashes, so that the order of the rows changes nothing.
    hashes = pd.util.hash_array(counts.index.to_numpy(object), categorize=False)
    judged = counts.index[np.argsort(hashes)[:_JUDGED_CELLS]].tolist()
    may_be_names = names_people(name)
    share = np.mean([is_message(text, may_be_names) for text in judged])
    if is_varied and names_messages(name):
        share = max(share, np.mean([_is_wording(text) for text in judged]))
    return bool(share >= (_SOME if is_varied else _MOST))
