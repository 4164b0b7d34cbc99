"""Numbers and formulas as people type them, such as "-1/2", "q*(1 - a)" or "1 - 3p". The text is never evaluated.

Python's `ast` finds the structure, and only the nodes that `_Formula` lists are turned into sympy.
"""

import ast
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy as sp

from spectral._numbers.writing import MAX_DIGITS
from spectral._support.errors import InputError, quoted

MAX_DEPTH = 16
MAX_ROOT_DEGREE = 16
FUNCTIONS = {"sqrt": sp.sqrt, "sin": sp.sin, "cos": sp.cos, "exp": sp.exp}
MINUS_SIGNS = str.maketrans(dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014\ufe63\uff0d", "-"))
IMAGINARY = re.compile(r"(?:(.*[\d.])(?=[+-]))?([+-]?(?:[\d.][\d./]*(?:e[+-]?\d+)?)?)\*?[ij]", re.IGNORECASE)
_NOT_FINITE = ("nan", "inf", "infinity")

_DECIMAL = re.compile(r"[+-]?(?=\.?\d)(\d*)\.?(\d*)(?:e([+-]?\d+))?", re.ASCII | re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<![\w./+-])[+-]?\d+,\d+(?![\d./])", re.ASCII)
_LONGEST = 10_000  # Longer text is not even matched.
_MAX_PIECES = 600
_MAX_EXPONENT = 50
_MAX_TERMS = 500
_MAX_ARGUMENT = 10_000
_NAME = r"[A-Za-z][A-Za-z0-9_]*"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_PIECE = re.compile(rf"(?P<number>{_NUMBER})|(?P<name>{_NAME})|(?P<sign>\*\*|[-+*/()])|\S", re.ASCII)
_SIGNS = MINUS_SIGNS | str.maketrans(
    {"^": "**", "\u00f7": "/", "\u2044": "/", "\u2215": "/"}
    | dict.fromkeys("\u00d7\u00b7\u22c5\u2217", "*")
    | dict.fromkeys("[{", "(")
    | dict.fromkeys("]}", ")")
)
_SUPERSCRIPTS = re.compile("[\u207b\u2070\u00b9\u00b2\u00b3\u2074-\u2079]+")
_GREEK = re.compile("[\u0391-\u03a1\u03a3-\u03a9\u03b1-\u03c9]")


def is_plain_number(text: str) -> bool:
    """Return whether the text is one decimal, or one divided by another."""
    parts = text.translate(MINUS_SIGNS).split("/")
    return len(text) <= _LONGEST and len(parts) <= 2 and all(_DECIMAL.fullmatch(part.strip()) for part in parts)


def parse_fraction(text: str) -> Fraction:
    """Return the exact value of a decimal, or of one divided by another."""
    clean = text.translate(MINUS_SIGNS).strip()
    if not clean:
        raise InputError("an empty string is not a number")
    if len(clean) > _LONGEST:
        raise too_long(text)
    refuse_decimal_comma(clean)
    top, slash, bottom = clean.partition("/")
    numerator = _parse_decimal(top.strip(), text)
    denominator = _parse_decimal(bottom.strip(), text) if slash else 1
    if denominator == 0:
        raise InputError(f"{quoted(text)} divides by zero")
    return numerator / denominator


def _parse_decimal(part: str, whole: str, digits: int = MAX_DIGITS) -> Fraction:
    """Return the exact value of one decimal. A message quotes the `whole` text that it is a part of."""
    match = _DECIMAL.fullmatch(part)
    if match is None:
        if part.lstrip("+-").lower() in _NOT_FINITE:
            raise InputError(f"{quoted(whole)} is not a finite number")
        if IMAGINARY.fullmatch(part):
            raise InputError(f"{quoted(whole)} is complex, where a real number is needed")
        raise InputError(f"{quoted(whole)} is not a number; write it like 0.7, -1/2 or 5e-1")
    if len(part) > 4 * digits:
        raise too_long(whole, digits)
    # Count the digits of the number written out in full, before any power of ten is built.
    exponent = int(match[3] or 0)
    before, after = len(match[1].lstrip("0")) + exponent, len(match[2]) - exponent
    if max(before, 0) + max(after, 0) > digits:
        raise too_long(whole, digits)
    return Fraction(Decimal(part))


def refuse_decimal_comma(text: str) -> None:
    """Refuse text such as "0,7", which could be one number or two."""
    match = _DECIMAL_COMMA.search(text)
    if match and not re.fullmatch(r"[^\s;]*\.[^\s;]*", text):  # In "0.7,0,1" every comma must be a separator.
        raise InputError(
            f"{quoted(match[0])} looks like a decimal comma; write {quoted(match[0].replace(',', '.'))}, "
            "or put a space between two numbers"
        )


def too_long(value: Any, digits: int = MAX_DIGITS) -> InputError:
    """Return the error for a number with too many digits."""
    return InputError(f"{quoted(value)} is past the limit of {digits} digits (the exponent counts)")


def parse_formula(
    text: str, symbols: Mapping[str, sp.Symbol] | None = None, declared_only: bool = False, stored: bool = False
) -> sp.Expr:
    """Return the exact value of a formula. Every name but pi and the functions is a symbol.

    `symbols` gives the symbol of a name, which is otherwise a plain one. With `declared_only` there may be no other.
    Text that was `stored` by `Process.to_json` may have longer fractions than typed text.
    """
    characters, digits = (10_000, 1000) if stored else (1000, MAX_DIGITS)
    if len(text) > characters:
        raise InputError(f"{quoted(text)} is past the limit of {characters:,} characters for a formula")
    refuse_decimal_comma(text)
    return _Formula(text, symbols or {}, declared_only, digits).value()


def symbol_name(text: str) -> str:
    """Return a name in ASCII, with a Greek letter spelt out, so that both spellings are one symbol."""
    return _GREEK.sub(lambda letter: _spelt(letter[0]), unicodedata.normalize("NFKC", text.strip()))


def is_name(text: str) -> bool:
    """Return whether a symbol may have this name."""
    return bool(re.fullmatch(_NAME, text)) and text not in FUNCTIONS and text.lower() not in _NOT_FINITE


def bracket_depths(text: str) -> list[int]:
    """Return how many brackets are open before each character, and after the last."""
    return list(itertools.accumulate(((sign in "([{") - (sign in ")]}") for sign in text), initial=0))


def _spelt(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return name.capitalize() if letter.isupper() else name


def _in_ascii(text: str) -> str:
    text = _SUPERSCRIPTS.sub(r"^(\g<0>)", text)
    text = re.sub("[\u00bc-\u00be\u2150-\u215e]", r" (\g<0>)", text)  # Such as the sign for one half.
    text = re.sub(f"(?<=[A-Za-z])(?={_GREEK.pattern})", " ", text)
    text = re.sub(f"{_GREEK.pattern}(?=[^\\W\\d_\u2080-\u2089])", r"\g<0> ", text)  # Two letters are no one name.
    text = re.sub(rf"\u221a\s*({_NUMBER}|{_NAME})", "\u221a(\\1)", symbol_name(text))
    return text.replace("\u221a", " sqrt").translate(_SIGNS)


class _Formula:
    """One text on its way to sympy."""

    def __init__(self, text: str, symbols: Mapping[str, sp.Symbol], declared_only: bool, digits: int) -> None:
        self._text, self._symbols, self._declared_only, self._digits = text, symbols, declared_only, digits
        self._leaves: dict[str, sp.Expr] = {}

    def value(self) -> sp.Expr:
        try:
            tree = ast.parse(self._source(), mode="eval")
        except SyntaxError:
            raise self._unreadable("a bracket or a term is missing") from None
        return self._built(tree.body)

    def _source(self) -> str:
        """Return Python with a stand-in for each number and name, so decimals stay exact and `lambda` is a name.

        A product without a sign, as in "3p", is written with @.
        """
        pieces = list(_PIECE.finditer(_in_ascii(self._text)))
        if len(pieces) > _MAX_PIECES:
            raise self._past(f"{_MAX_PIECES} numbers, names and signs")
        if max(bracket_depths("".join(piece[0] for piece in pieces))) > MAX_DEPTH:
            raise self._past(f"{MAX_DEPTH} nested brackets")
        source: list[str] = []
        for before, piece, after in zip([None, *pieces], pieces, [*pieces[1:], None], strict=False):
            if piece.lastgroup is None:
                raise self._unreadable(f"it has the character {quoted(piece[0])}")
            if before and _ends_a_term(before) and (piece.lastgroup != "sign" or piece[0] == "("):
                self._check_unsigned_product(before, piece)
                source.append("@")
            if piece[0] in FUNCTIONS and (after is None or after[0] != "("):
                raise self._unreadable(f"{piece[0]} needs brackets, as in {piece[0]}(2)")
            if piece.lastgroup == "sign" or piece[0] in FUNCTIONS:
                source.append(piece[0])
            else:
                source.append(f"_{len(self._leaves)}")
                self._leaves[source[-1]] = self._leaf(piece)
        if re.search(r"[-+] [-+] [-+]", " ".join(source)):
            raise self._unreadable("it has three signs in a row")
        return " ".join(source)

    def _check_unsigned_product(self, left: re.Match[str], right: re.Match[str]) -> None:
        """Refuse two terms side by side, unless they can only be a product, as in "3p" or "(1 - a)(1 - b)"."""
        if left.lastgroup == "name" and right[0] == "(":
            raise self._unreadable(
                f"{left[0]} is none of the functions {', '.join(FUNCTIONS)}; for a product write {left[0]}*(...)"
            )
        if left.lastgroup == "number" and right[0] in ("i", "j", "J"):
            raise InputError(f"{quoted(self._text)} is complex, where a real number is needed")
        is_mistyped_number = left.lastgroup == "number" and (left[0].endswith(".") or not left[0].strip("0."))
        is_mixed_fraction = left.lastgroup == "number" and re.match(r"\(\d+/\d+\)", right.string[right.start() :])
        if left.lastgroup == "name" or right.lastgroup == "number" or is_mistyped_number or is_mixed_fraction:
            raise self._unreadable(f"a sign such as * is missing between {left[0]} and {right[0]}")

    def _leaf(self, piece: re.Match[str]) -> sp.Expr:
        word = piece[0]
        if piece.lastgroup == "number":
            return sp.Rational(_parse_decimal(word, self._text, self._digits))
        if word in self._symbols or word == "pi":
            return self._symbols.get(word, sp.pi)
        if word.lower() in _NOT_FINITE:
            raise InputError(f"{quoted(self._text)} is not a finite number")
        if self._declared_only and piece.string[piece.end() :].lstrip()[:1] != "(":
            known = f"lists only {', '.join(self._symbols)}" if self._symbols else "is missing or empty"
            raise InputError(
                f'{quoted(self._text)} is not a number, and the name {word} is not declared: the key "symbols" {known}'
                f'; if {word} is a parameter, add it, as in "symbols": ["{word}"]'
            )
        return sp.Symbol(word)

    def _built(self, node: ast.expr) -> sp.Expr:
        match node:
            case ast.Name(id=name):
                return self._leaves[name]
            case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign, operand=operand):
                return -self._built(operand) if isinstance(sign, ast.USub) else self._built(operand)
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in FUNCTIONS:
                inner = self._built(argument)
                if name != "sqrt" and inner.is_number and abs(inner.evalf()) > _MAX_ARGUMENT:
                    raise self._past(f"{_MAX_ARGUMENT:,} for the argument of {name}")
                return self._checked(FUNCTIONS[name](inner))
            case ast.BinOp(ast.BinOp(op=ast.Div()) as left, ast.MatMult()) if left.col_offset == node.col_offset:
                raise self._unreadable("a quotient such as 1/2a could be a/2 or 1/(2*a); write one of these")
            case ast.BinOp(left, ast.Div(), ast.Name(name)) if self._leaves[name].is_Integer and self._ends_in_1(left):
                raise self._unreadable("a power such as a^1/2 needs brackets, as in a^(1/2)")
            case ast.BinOp(left=left, op=sign, right=right):
                return self._checked(self._combined(self._built(left), sign, self._built(right)))
        raise self._unreadable("a term is missing")

    def _ends_in_1(self, node: ast.expr) -> bool:
        """Return whether a term ends in ^1 or ^-1. Before a slash, that is more likely a root without its brackets."""
        match node:
            case ast.BinOp(op=ast.Pow(), right=ast.Name(id=name) | ast.UnaryOp(operand=ast.Name(id=name))):
                return bool(self._leaves[name] == 1)
            case ast.BinOp(op=ast.Mult() | ast.MatMult() | ast.Div(), right=last) | ast.UnaryOp(operand=last):
                return self._ends_in_1(last)
        return False

    def _combined(self, left: sp.Expr, sign: ast.operator, right: sp.Expr) -> sp.Expr:
        match sign:
            case ast.Add():
                return left + right
            case ast.Sub():
                return left - right
            case ast.Mult() | ast.MatMult():
                return left * right
            case ast.Div():
                return left * self._power(right, sp.S.NegativeOne)
            case ast.Pow():
                return self._power(left, right)
        raise self._unreadable("it has a sign that is none of + - * / ^")

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        if not exponent.is_Rational:
            raise self._unreadable("an exponent must be a whole number or a fraction; for e^x write exp(x)")
        if abs(exponent.p) > _MAX_EXPONENT or exponent.q > MAX_ROOT_DEGREE:
            raise self._past(f"{_MAX_EXPONENT} for an exponent, and {MAX_ROOT_DEGREE} for its denominator")
        if exponent < 0 and base.as_numer_denom()[0].expand() == 0:
            raise InputError(f"{quoted(self._text)} divides by zero")
        return base**exponent

    def _checked(self, value: sp.Expr) -> sp.Expr:
        """Return a part of the formula if it is within the limits, so that the next step is cheap too."""
        if any(max(abs(number.p), number.q) > 10**self._digits for number in value.atoms(sp.Rational)):
            raise too_long(self._text, self._digits)
        if any(size.degree > _MAX_EXPONENT or size.terms > _MAX_TERMS for size in expanded_size(value)):
            raise self._past(f"degree {_MAX_EXPONENT} and {_MAX_TERMS} terms, when it is multiplied out")
        if root_degree([value]) > MAX_ROOT_DEGREE:
            raise self._past("four square roots, or their equal in other roots")
        if value.has(sp.I) or any(power.is_number and power.is_real is False for power in value.atoms(sp.Pow)):
            raise InputError(f"{quoted(self._text)} is complex, where a real number is needed")
        return value

    def _unreadable(self, cause: str) -> InputError:
        return InputError(f"{quoted(self._text)} is not a number or a formula: {cause}")

    def _past(self, limit: str) -> InputError:
        return InputError(f"{quoted(self._text)} is past the limit of {limit}")


def _ends_a_term(piece: re.Match[str]) -> bool:
    return piece[0] == ")" or (piece.lastgroup != "sign" and piece[0] not in FUNCTIONS)


@dataclass(frozen=True)
class Size:
    """Upper bounds for a polynomial."""

    terms: int = 1
    degree: int = 0

    def __add__(self, other: "Size") -> "Size":
        return Size(self.terms + other.terms, max(self.degree, other.degree))

    def __mul__(self, other: "Size") -> "Size":
        return Size(self.terms * other.terms, self.degree + other.degree)

    def __pow__(self, exponent: int) -> "Size":
        return Size(math.comb(self.terms + exponent - 1, exponent), self.degree * exponent)


@lru_cache(maxsize=4096)
def expanded_size(formula: sp.Expr) -> tuple[Size, ...]:
    """Return the sizes of a formula's numerator and denominator. Roots, pi and functions count as symbols."""
    if formula.is_Add or formula.is_Mul:
        (top, bottom), *others = map(expanded_size, formula.args)
        for other_top, other_bottom in others:
            top = top * other_bottom + other_top * bottom if formula.is_Add else top * other_top
            bottom *= other_bottom
    elif formula.is_Pow and formula.exp.is_Rational:
        top, bottom = (size ** abs(formula.exp.p) for size in expanded_size(formula.base))
        if formula.exp < 0:
            top, bottom = bottom, top
    elif isinstance(formula, sp.exp):  # sympy works with exp(3*a/7) as the third power of exp(a/7).
        powers = (abs(term.as_coeff_Mul()[0].p) for term in sp.Add.make_args(formula.exp.expand()))
        return Size(degree=sum(powers)), Size()
    else:
        return Size(degree=0 if formula.is_Rational else 1), Size()
    variables = len(formula.atoms(sp.Symbol, sp.NumberSymbol, sp.Function) | _roots(formula))
    return tuple(Size(min(s.terms, math.comb(s.degree + variables, variables)), s.degree) for s in (top, bottom))


def root_degree(formulas: Iterable[sp.Expr]) -> int:
    """Return a bound on the degree of the field that the formulas' roots span. Each square root doubles it."""
    degrees: dict[tuple[sp.Expr, int], int] = {}
    for formula in formulas:
        degrees |= {(root.base, root.exp.q): root.exp.q for root in _roots(formula)}
        for wave in formula.atoms(sp.sin, sp.cos):
            if (turns := wave.args[0] / sp.pi).is_Rational:
                degrees[turns, 1] = turns.q
    return math.prod(degrees.values())


def _roots(formula: sp.Expr) -> set[sp.Pow]:
    return {power for power in formula.atoms(sp.Pow) if power.exp.is_Rational and not power.exp.is_Integer}
