"""What is written around a number: a currency, a multiplier, a unit."""

import re
from typing import NamedTuple

_SYMBOLS = {
    "€": "eur",
    "$": "usd",
    "£": "gbp",
    "kč": "czk",
    "kc": "czk",
    "zł": "pln",
    "zl": "pln",
    "r$": "brl",
}
_SYMBOLS |= {"us$": "usd", "euro": "eur", "euros": "eur", "dollars": "usd", "₹": "inr", "rs": "inr"}
_CODES = "eur|usd|gbp|czk|pln|brl|chf|cad|aud|nzd|sek|nok|dkk|huf|ron|mxn|inr|jpy|cny|zar|aed|kr"
_CURRENCY = re.compile(
    rf"(?<![a-z])(r\$|us\$|euros?|dollars|kč|kc|zł|zl|rs|{_CODES})(?![a-z])\.?|[$£¥€\u20a0-\u20bf]"
)
_THOUSANDS = dict.fromkeys(("k", "tis", "tys", "tsd", "thousand"), 1e3)
_MILLIONS = dict.fromkeys(("m", "mn", "mio", "mln", "million", "millions", "millones"), 1e6)
MULTIPLIERS = _THOUSANDS | _MILLIONS | {"lakh": 1e5, "lac": 1e5, "crore": 1e7, "cr": 1e7}
_SQUARE_FOOT = 0.09290304
_MEASURES: dict[tuple[str, str, float], str] = {
    ("m2", "area", 1.0): "m2 sqm mq qm mkw m^2 squaremeters squaremetres",
    ("sqft", "area", _SQUARE_FOOT): "sqft sf ft2 sqfeet squarefeet",
    ("acre", "area", 43_560 * _SQUARE_FOOT): "acre acres ac",
    ("ha", "area", 1e4): "ha hectare hectares",
    ("m", "length", 1.0): "m meters metres",
    ("km", "length", 1e3): "km",
    ("ft", "length", 0.3048): "ft feet",
    ("mile", "length", 1609.344): "mi mile miles",
    (
        "pcm",
        "rent",
        1.0,
    ): "pcm pm p/m /m /mo /month permonth amonth /mes /mês /mois /monat /měsíc zaměsíc /mies /mc",
    ("pw", "rent", 52 / 12): "pw p/w /w /wk /week perweek aweek",
    ("pa", "rent", 1 / 12): "pa p/a /yr /year peryear perannum",
}
_SPELLINGS = {word: unit for (unit, _, _), words in _MEASURES.items() for word in words.split()}
_SIZES = {unit: (quantity, size) for unit, quantity, size in _MEASURES}


class Affix(NamedTuple):
    scale: float
    currency: str
    unit: str
    """One that lotwise knows, or the word as it stands, or empty."""


def read_affix(before: str, after: str, is_money: bool) -> Affix | None:
    """None if the cell is not just a number: "about 5", "2 to 3". Both parts are in lower case."""
    found = _CURRENCY.search(f"{before} {after}")
    currency = _SYMBOLS.get(found[0].rstrip("."), found[0].rstrip(".")) if found else ""
    before, after = (_CURRENCY.sub(" ", part).strip() for part in (before, after))
    scale = 1.0
    if before == "(" and after.endswith(")"):
        scale, before, after = -1.0, "", after[:-1]
    elif before in ("-", "+"):
        scale, before = float(f"{before}1"), ""
    if len(before) == 1 and not before.isascii():  # a currency sign in a misjudged encoding
        currency, before = before, ""
    words = re.sub(r"^,?-+(?!\w)|\.|[,;)]$", " ", after).split()
    if words and words[0] in MULTIPLIERS and (is_money or currency or words[0] != "m"):
        scale *= MULTIPLIERS[words.pop(0)]
    unit = "".join(words)
    is_word = sum(word.isascii() for word in words) <= 1 and re.fullmatch(
        r"([^\W\d]|[/%°]|m2|[^\x00-\x7f]){0,12}", unit
    )
    if before or not (unit in _SPELLINGS or is_word):
        return None
    return Affix(scale, currency, _SPELLINGS.get(unit, unit.removesuffix("s")))


def quantity(unit: str) -> str | None:
    return _SIZES[unit][0] if unit in _SIZES else None


def conversion(unit: str, target: str) -> float | None:
    if unit == target:
        return 1.0
    return (
        _SIZES[unit][1] / _SIZES[target][1] if quantity(unit) and quantity(unit) == quantity(target) else None
    )
