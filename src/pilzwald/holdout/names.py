"""What a column's name suggests. A name only tips the scales: the values must fit too."""

import re
from functools import lru_cache

_ID = {"id", "ids", "key", "no", "nr", "num", "number", "uuid", "guid", "ref", "hash", "pk", "sk", "code"}
_ENTITY = {
    *("customer", "cust", "client", "user", "account", "acct", "member", "subscriber", "patient", "person", "player"),
    *("household", "employee", "student", "borrower", "applicant", "subject", "participant", "entity", "visitor"),
    *("policy", "loan", "donor", "driver", "kunde", "kunden"),
}
_CATEGORY = {
    *("shop", "store", "merchant", "vendor", "supplier", "seller", "branch", "outlet", "dealer", "agent", "carrier"),
    *("product", "item", "sku", "article", "brand", "model", "category", "campaign", "school", "hospital", "site"),
    *("zip", "zipcode", "postcode", "postal", "city", "county", "district", "region", "country", "airport", "station"),
}
_SNAPSHOT = {"asof", "snapshot", "snap", "cutoff", "observation", "obs", "reporting"}
_CALENDAR = {
    "date",
    "day",
    "week",
    "month",
    "quarter",
    "year",
    "period",
    "time",
    "timestamp",
    "dt",
    "ds",
    "ts",
    "yyyymm",
}
_EVENT = {"at", "of", "end", "event", "transaction", "order", "report", "reference", "ref", "calendar", "index", "id"}


@lru_cache(1024)
def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower().replace("as_of", "asof"))


def is_id(name: str) -> bool:
    return bool(_ID.intersection(_words(name)[-1:])) or is_entity(name)


def is_entity(name: str) -> bool:
    """As in `customer_id`, `userid`, `Patient` or `id`."""
    joined = "".join(_words(name)[-2:])
    return joined == "id" or joined in _ENTITY or any(joined.removesuffix(end) in _ENTITY for end in _ID)


def is_category(name: str) -> bool:
    """As in `shop` or `merchant_id`: things that come again in new rows, and are worth learning."""
    words = [word for word in _words(name) if word not in _ID and word != "name"]
    return bool(words) and words[-1].removesuffix("id") in _CATEGORY


def is_snapshot(name: str) -> bool:
    words = _words(name)
    return bool(_SNAPSHOT.intersection([*words, "".join(words[:2])]))


def is_time(name: str) -> bool:
    """As in `month` or `order_date`, but not `birth_date` or `months_active`."""
    words = set(_words(name))
    return is_snapshot(name) or (bool(words & _CALENDAR) and words <= _CALENDAR | _EVENT)
