"""Text that may be personal, which is neither stored nor quoted."""

import hashlib
import re
from collections.abc import Sequence

from catneuro.data.spelling import trimmed

DIGEST_PREFIX = "sha256:"

_DIGEST_LETTERS = 16
_LONGEST_LABEL = 60
_MOST_LABEL_WORDS = 8
_LONGEST_QUOTE = 30
_FEW_VALUES = 4
_FEW_DIGITS = 5
_SEARCHED_LETTERS = 2000

_STREET = (
    "street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place"
    "|square|terrace|close|highway|parkway"
)
_CONTACT = re.compile(
    "|".join(
        (
            r"[\w.+-]@[\w-]+\.\w|^@\w{3}",  # an e-mail address or a handle
            r"\w://|\bwww\.|\w\.[a-z]{2,6}/[\w~@]{2,}",  # a URL
            r"^\d{1,3}(\.\d{1,3}){3}(:\d+)?$|^([\da-f]{0,4}:){4,7}[\da-f]{1,4}$",  # IP
            r"^[+(]?(\d[ ()./-]{0,2}){9,19}(x\d+)?$",  # a phone or a card
            r"^[a-z]{2}\d\d( ?[a-z\d]{4}){3,7} ?\d{0,3}$",  # an IBAN
            rf"\b\d{{1,6}}[a-z]?,? (\S+ ){{1,3}}({_STREET})\b",
            r"(stra(ss|ß)e|str\.|weg|platz|gasse|allee|straat|gatan|vej) \d",
            r"\b(rue|calle|rua|avenida|via|piazza) \D{3,40}\d|\d,? (rue|avenue) ",
            r"\b(p\.?o\.? box|apt\.?|suite) \d+,? \w|^p\.?o\.? box \d",
            r"\d.{0,60}, (\d{4,5} [^\W\d]{3}|[a-z]{2} \d{5}\b)",  # a postcode
            r"[路街道巷]\S{0,8}\d+\s?[号號]|\d丁目|[시구군] \S+[로길] ?\d",
            r"^/(home|users)/|:\\users\\",  # a home folder
        )
    ),
    re.IGNORECASE,
)
# Numbers, ranges and dates, whose many digits are no phone's number; and cars.
_HARMLESS = re.compile(
    r"(?i)[+-]?\d*\.\d+|(?!0\d{9,10}$)\d{1,14}|[1-9]\d* ?[-/] ?\d+|\d{4}-\d\d-\d\d.*"
    r"|\d wheel drive"
)
_SENTENCE = re.compile(
    r"(^|[.,] )(I|I'm|My|He|She|Ich|Je|Soy|Ik) \w+ \w|\b(my|his|her) \w|\w{3}\. \w+ "
    r"|(?i:\b(loves|likes|enjoys|lives|born|(mother|father|m[ou]m|dad) of) \w)"
    # Scripts that put no spaces between words.
    r"|[\u3002\uff01\uff1f]|[\u0e00-\u0e7f\u3000-\u9fff\uff0c]{20}"
)
_HOST = re.compile(r"(?i)([\w-]+\.){2,}(com|org|net|edu|gov|io|me|info|de|fr)/?")
_FULL_NAME = re.compile(r"\w[\w.'-]*(,? \w[\w.'-]*){1,3}")
_CONTACT_COLUMN = re.compile(
    r"\b(e ?mail|address|street|phone|telephone|mobile|ssn|passport|iban|password"
    r"|(first|last|full|given|family|sur|nick|user|customer|client|patient|employee"
    r"|contact) ?name|(vor|nach|familien)name|adresse|anschrift|telefon|tel[eé]fono"
    r"|pr[eé]nom|apellidos?|direcci[oó]n)( (number|no|line))?( ?\d)?$"
)
_PHONE_COLUMN = re.compile(r"\b(phone|mobile)$")
_CODE_COLUMN = re.compile(
    r"\b(version|firmware|sku|product|item|article|part|model|isbn|ean|upc|ndc|lot"
    r"|batch)( (number|no|id|code))?$"
)
_DIGITS = re.compile(r"[\d ./-]+")
_PEOPLE_COLUMN = re.compile(
    r"\b(owner|customer|client|patient|employee|manager|agent|rep|salesperson|doctor"
    r"|physician|teacher|student|driver|assignee|contact|user|member|guest|buyer|seller"
    r"|by|kunde|mitarbeiter|cliente|nom|nombre|nome|naam)( name)?$"
)
_FREE_TEXT_COLUMN = re.compile(
    r"^(name|author|person)$|\b(bio|biography|about( me)?|comments?|notes?|remarks?)$"
    r"|\b(profile|tagline|blurb|intro|story)( text)?$"
    r"|\b(kommentar|bemerkung|commentaire|comentario|biogra(ph|f)[ií][ae])$"
)
_MESSAGE_COLUMN = re.compile(
    r"\b(text|message|msg|body|content|comment|review|feedback|description|summary"
    r"|subject|title|headline|query|question|answer|sentence|utterance|tweet|post|note"
    r"|remark|memo|caption|narrative|complaint|reason|sms|nachricht|kommentar|betreff"
    r"|beschreibung|texte|commentaire|texto|mensaje|comentario)s?$"
    r"|(文本|内容|评论|消息|标题|本文|текст|сообщение)$"
)
_NAME_COLUMN = re.compile(
    r"\b(name|author|person|location|place)s?$|(姓名|名前|氏名|地址|住所|이름)$"
)


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name)
    return spaced.strip().casefold()


def names_contacts(column: str) -> bool:
    """Whether a column's name says that it holds people's names or addresses."""
    return _CONTACT_COLUMN.search(_words(column)) is not None


def names_people(column: str) -> bool:
    """Whether a column's name says that it may hold names or addresses."""
    patterns = (_CONTACT_COLUMN, _PEOPLE_COLUMN, _NAME_COLUMN)
    return any(pattern.search(_words(column)) for pattern in patterns)


def names_messages(column: str) -> bool:
    """Whether a column's name says that it holds what someone wrote."""
    return _MESSAGE_COLUMN.search(_words(column)) is not None


def contacts_among(column: str, texts: Sequence[str]) -> set[str]:
    """Those of a column's categories that are contact details.

    The version 1.2.0.4 is no IP address, and the article 100-200-3001 no phone number.
    """
    if _CODE_COLUMN.search(_words(column)):
        texts = [text for text in texts if not _DIGITS.fullmatch(text)]
    return set(filter(is_contact, texts))


def holds_contacts(column: str, texts: Sequence[str]) -> bool:
    """Whether a column with those categories holds contact details."""
    if 2 * len(contacts_among(column, texts)) > len(texts):
        return True
    if _PHONE_COLUMN.search(_words(column)):
        numbers = sum(sum(map(str.isdigit, text)) > _FEW_DIGITS for text in texts)
        return 2 * numbers > len(texts)  # and not makes of phone
    return names_contacts(column) and len(texts) > _FEW_VALUES


def holds_full_names(column: str, texts: Sequence[str]) -> bool:
    """Whether a column is named for people, and its categories read as their names."""
    if not _PEOPLE_COLUMN.search(_words(column)):
        return False
    names = sum(
        text[:1].isupper() and bool(_FULL_NAME.fullmatch(text)) for text in texts
    )
    return len(texts) > _FEW_VALUES and 2 * names > len(texts)


def names_free_text(column: str) -> bool:
    """Whether a column's name says that it holds text which may be about people."""
    return _FREE_TEXT_COLUMN.search(_words(column)) is not None


def is_contact(text: str) -> bool:
    """Whether it holds an address of any kind, or a phone's or an account's number."""
    if _HARMLESS.fullmatch(text):
        return False
    return _CONTACT.search(text[:_SEARCHED_LETTERS]) is not None


def is_free_text(text: str) -> bool:
    """Whether it reads as prose or as a site's name, not as a label."""
    if len(text) > _LONGEST_LABEL or len(text.split()) > _MOST_LABEL_WORDS:
        return True
    return bool(_SENTENCE.search(text) or _HOST.fullmatch(text))


def digest(text: str) -> str:
    """What is stored in place of free text, so that the same text is known again."""
    content = trimmed(text).casefold().encode(errors="replace")
    letters = hashlib.sha256(content).hexdigest()
    return DIGEST_PREFIX + letters[:_DIGEST_LETTERS]


def quoted(cell: object) -> str:
    """A cell for a message: short, and nothing that may be personal.

    Example:
        >>> quoted("12 kg"), quoted("ann@example.org")
        ("'12 kg'", 'a text of 15 characters')
    """
    if not isinstance(cell, str):
        return str(cell)
    if is_contact(cell) or is_free_text(cell):
        return f"a text of {len(cell):,} characters"
    if len(cell) > _LONGEST_QUOTE:
        return repr(cell[:_LONGEST_QUOTE] + "...")
    return repr(cell)
