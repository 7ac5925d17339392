"""Dates and times of other languages and programs, written again in a usual form."""

import re

# German, French, Spanish, Portuguese, Italian, Dutch, Swedish, Danish, Polish, Russian.
_OTHER_MONTHS = {
    "jan": "janvier janv jänner jän enero ene gennaio gen stycznia sty января янв",
    "feb": "février févr fév fevereiro fev lutego lut февраля фев",
    "mar": "märz mär mrz março maart mrt марта мар",
    "apr": "avril avr abril abr kwietnia kwi апреля апр",
    "may": "mai maio maggio mag mei maj maja мая май",
    "jun": "juin giugno giu czerwca cze июня июн",
    "jul": "juillet juil luglio lug lipca lip июля июл",
    "aug": "août aout agosto ago sierpnia sie августа авг",
    "sep": "setembro settembre set września wrz сентября сен",
    "oct": "oktober okt outubro out ottobre ott października paź октября окт",
    "nov": "listopada lis ноября ноя",
    "dec": "dezember dezembro dez décembre déc diciembre dicembre dic grudnia gru"
    " декабря дек",
}
_ENGLISH = {
    name: month for month, names in _OTHER_MONTHS.items() for name in names.split()
}
_WORD = re.compile(r"[^\W\d_]{3,}")

_CLOCKS = [
    (re.compile(pattern), usual)
    for pattern, usual in (
        (r"\b(\d\d?)h([0-5]\d)$", r"\1:\2"),
        (r"\b(\d\d?)[:.](\d\d(?::\d\d)?) ?(?:Uhr|uur)$", r"\1:\2"),
        (r"(\d\d?)[時时] ?(\d\d)分$", r"\1:\2"),
    )
]
_DATES = [
    (re.compile(pattern), usual)
    for pattern, usual in (
        # Chinese, Japanese and Korean
        (r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]\s*", r"\1-\2-\3 "),
        (r"^(\d{4})[年년] ?(\d\d?)[月월]$", r"\1-\2"),
        # 01.2024
        (r"^(\d\d)\.((?:19|20)\d\d)$", r"\2-\1"),
        # 2024. 1. 13.
        (r"^(\d{4})\. ?(\d\d?)\. ?(\d\d?)\.(?!\d)", r"\1-\2-\3"),
        # 13 de enero de 2024
        (r"(?<=\w) del? (?=\w)", " "),
        # SAS and Stata: 13JAN2024:10:30:00
        (r"^(\d\d?)([a-zA-Z]{3})(\d{4})(?:[: ]|$)", r"\1 \2 \3 "),
        # Web servers and Jira: 13/Jan/2024:10:30:00
        (r"^(\d\d?)/([a-zA-Z]{3})/(\d{4}|\d\d)(?:[: ]|$)", r"\1 \2 \3 "),
        # 2024-Jan-13
        (r"^(\d{4})[-/ ]([a-zA-Z]{3,9})[-/ ](\d\d?)\b(?!:)", r"\3 \2 \1"),
        # C and Twitter: Sat Jan 13 10:30:00 UTC 2024
        (r"^\w{3} (\w{3}) +(\d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$", r"\2 \1 \4 \3"),
        # ISO 8601 without its marks
        (r"^(\d{4})(\d\d)(\d\d)[T ](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),
        # A point in a time of day, and a word or a mark before one
        (r"^([\d./-]{8,10} \d\d?)\.(\d\d)$", r"\1:\2"),
        (r"(?<=\d\d) (?:at|um|à|-) (?=\d\d?:\d\d)", " "),
    )
]


def as_usual_clock(text: str) -> str:
    """With colons in the time of day at its end.

    Example:
        >>> as_usual_clock("13h30"), as_usual_clock("9.05 Uhr")
        ('13:30', '9:05')
    """
    text = text.replace("\N{NARROW NO-BREAK SPACE}", " ")
    for pattern, usual in _CLOCKS:
        text = pattern.sub(usual, text)
    return text


def in_usual_form(text: str) -> str:
    """A date with its month in English, and its parts in an order that is read.

    Example:
        >>> in_usual_form("13 de enero de 2024"), in_usual_form("13JAN2024")
        ('13 jan 2024', '13 JAN 2024')
    """
    text = _WORD.sub(lambda word: _ENGLISH.get(word[0].lower(), word[0]), text)
    text = as_usual_clock(text)
    for pattern, usual in _DATES:
        text = pattern.sub(usual, text)
    return text.rstrip()
