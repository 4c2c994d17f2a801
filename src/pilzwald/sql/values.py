"""A column read as Python reads it. Everything else in the SQL starts from these expressions.

The query is written without seeing the table, and a loader may have stored numbers or dates as text, or given times a
zone. So it tests the column's type, which engines do once or at little cost, and stops at what it cannot read.
"""

from pilzwald.model.features import FLAG_SPELLINGS, GAP_WORDS, MISSING, Feature, Kind
from pilzwald.sql.dialect import Dialect

NAN_AS_TEXT = "nan"  # What a flag that is stored as a float says when it is missing.
BIT_SPELLINGS = {"\0": "no", "\1": "yes"}
_ISO_PATTERNS = {Kind.DATE: "____-__-__", Kind.TIMESTAMP: "____-__-_____:__:__"}


def value_sql(feature: Feature, column: str, dialect: Dialect) -> str:
    """A double, or text that compares exactly, and NULL if missing. A flag is 'no', 'yes' or something else."""
    if feature.kind is Kind.TEXT:
        text, gaps = category_sql(feature, column, dialect), ",".join(map(dialect.category, feature.spelling.gaps))
        return f"CASE WHEN {text} NOT IN ({gaps}) THEN {text} END" if gaps else text
    if feature.kind is Kind.FLAG:
        arms = " ".join(
            f"WHEN {dialect.category(spelling)} THEN {dialect.category(flag) if flag else 'NULL'}"
            for spelling, flag in flag_spellings(feature, dialect).items()
        )
        other = f"CASE WHEN {column} IS NOT NULL THEN {dialect.category('other')} END"
        return f"CASE {category_sql(feature, column, dialect)} {arms} ELSE {other} END"
    if feature.kind.temporal:
        return _seconds_sql(feature, column, dialect)
    number = _number_sql(feature, column, dialect)
    # Some engines hash -0.0 apart from 0.0, and the sum turns it into that.
    return f"({number}+0)" if feature.kind is Kind.CODE else number


def category_sql(feature: Feature, column: str, dialect: Dialect) -> str:
    """A column of text or of flags, to be looked up among the categories and the gaps, or in `flag_spellings`."""
    if feature.kind is Kind.FLAG:
        return dialect.exact.format(f"lower({_trimmed(column, dialect)})")
    text = _trimmed(column, dialect) if feature.spelling.trim else dialect.text.format(column)
    names = set(map(str, feature.categories))
    bare = {name.lstrip("0") or "0" for name in names} - names if all(map(str.isdigit, names)) else ()
    if bare and dialect.is_text and dialect.refusal:
        lost = f"NOT ({dialect.is_text.format(column)}) AND {text} IN ({','.join(map(dialect.string, sorted(bare)))})"
        refusal = _refusal(feature, "numbers, which have lost their leading zeros", column, dialect)
        text = f"(CASE WHEN {lost} THEN {dialect.text.format(f'({refusal})')} ELSE {text} END)"
    return dialect.exact.format(text)


def flag_spellings(feature: Feature, dialect: Dialect) -> dict[str, str | None]:
    """Each with its category, or None if it is a gap."""
    flags = {spelling: flag for flag, spellings in FLAG_SPELLINGS.items() for spelling in spellings}
    gaps = dict.fromkeys(map(str.lower, (NAN_AS_TEXT, *feature.spelling.gaps)))
    return {**flags, **(BIT_SPELLINGS if dialect.bit_flags else {}), **gaps}


def is_word_sql(column: str, dialect: Dialect) -> str:
    """Whether the value, as text, is something other than a gap."""
    return f"lower({_trimmed(column, dialect)}) NOT IN ({','.join(map(dialect.string, GAP_WORDS))})"


def _trimmed(column: str, dialect: Dialect) -> str:
    return dialect.trim.format(dialect.text.format(column))


def _refusal(feature: Feature, fault: str, column: str, dialect: Dialect) -> str:
    message = dialect.string(f"pilzwald: {feature.name} holds {fault}: ")
    return str(dialect.refusal).format(message=message, value=dialect.text.format(column))


def _number_sql(feature: Feature, column: str, dialect: Dialect) -> str:
    # A column of 0 and 1 is learnt as a number, but a database may well hold it as a boolean.
    template = (feature.cuts in ((0.0,), (0.5,)) and dialect.zero_or_one) or dialect.number
    has_comma, has_gaps = feature.spelling.decimal == ",", bool(feature.counts and feature.counts[MISSING])
    if not dialect.is_text or not (dialect.spells_number or has_comma or has_gaps):
        return template.format(column)  # The cast reads plain numbers from text, and stops at anything else.
    text = _trimmed(column, dialect)
    if has_comma:  # A point may part thousands or be a decimal point. Doubled, it is no number.
        text = f"replace(replace({text},'.','..'),',','.')"
    number = (template if template == dialect.zero_or_one else dialect.text_number).format(text)
    arms = f"WHEN {is_word_sql(column, dialect)} THEN "
    if dialect.spells_number:
        refusal = _refusal(feature, "text that is no plain number", column, dialect)
        arms = f"WHEN {dialect.spells_number.format(text)} THEN {number} {arms}{refusal}"
    else:
        arms += number
    return f"CASE WHEN {dialect.is_text.format(column)} THEN\n  CASE {arms} END\n  ELSE {template.format(column)} END"


def _seconds_sql(feature: Feature, column: str, dialect: Dialect) -> str:
    kind, arms = feature.kind, ""
    if dialect.casts_text_to_time and dialect.is_text:
        # Where times are always text, `seconds` reads every form of ISO 8601. Elsewhere it may drop a zone.
        pattern = "____-__-__%" if dialect.value_type else _ISO_PATTERNS.get(kind, "-")
        odd = f"{dialect.text.format(column)} NOT LIKE '{pattern}'"
        odd = odd if dialect.value_type else f"{dialect.is_text.format(column)} AND {odd}"
        refusal = _refusal(feature, "text that is no date as in 2026-01-31", column, dialect)
        arms += f"WHEN {odd} THEN CASE WHEN {is_word_sql(column, dialect)} THEN {refusal} END "
    if dialect.has_zone and kind is not Kind.DATE:
        test, fault = dialect.has_zone.format(column), "times with a time zone, unlike training"
        if kind is Kind.ZONED:
            test, fault = f"NOT ({test})", "times without a time zone, unlike training"
        arms += f"WHEN {test} THEN {_refusal(feature, fault, column, dialect)} "
    seconds = ((kind is Kind.ZONED and dialect.zoned_seconds) or dialect.seconds).format(column)
    seconds = f"floor({seconds}/{dialect.typed_double(86400.0)})*86400" if kind is Kind.DATE else seconds
    return f"CASE {arms}ELSE {seconds} END" if arms else seconds
