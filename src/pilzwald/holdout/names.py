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
    *(
        "stock",
        "product",
        "item",
        "sku",
        "article",
        "brand",
        "model",
        "category",
        "campaign",
        "school",
        "hospital",
        "site",
    ),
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
    return re.findall(
        r"[a-z]+", re.sub(r"\bas.of", "asof", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower().replace("_", " "))
    )


def is_id(name: str) -> bool:
    return bool(_ID.intersection(_words(name)[-1:])) or is_entity(name)


def is_entity(name: str) -> bool:
    """As in `customer_id`, `userid`, `Patient` or `id`."""
    return is_entity_id(name) or _words(name) in [[word] for word in _ENTITY]


def is_entity_id(name: str) -> bool:
    joined = "".join(_words(name)[-2:])
    return joined == "id" or any(joined.endswith(end) and joined[: -len(end)] in _ENTITY for end in _ID - {"code"})


def is_rank(name: str) -> bool:
    return bool({"rank", "ranking", "position", "place", "score", "percentile"}.intersection(_words(name)))


def is_count(name: str) -> bool:
    return bool({"n", "count", "counts", "cnt", "freq", "frequency", "rows", "cases"}.intersection(_words(name)))


def is_category(name: str) -> bool:
    """As in `shop` or `merchant_id`: things that come again in new rows, and are worth learning."""
    words = [word for word in _words(name) if word not in _ID and word != "name"]
    return bool(words) and words[-1].removesuffix("id") in _CATEGORY


def is_snapshot(name: str) -> bool:
    """As in `as_of`, `snapshot_date` or `reporting_month`."""
    return is_time(name) and bool(_SNAPSHOT.intersection(_words(name)))


def is_time(name: str) -> bool:
    """As in `month` or `order_date`, but not `birth_date`, `months_active` or `n_obs`."""
    words = set(_words(name))
    return bool(words & (_CALENDAR | {"asof", "snapshot"})) and words <= _CALENDAR | _EVENT | _SNAPSHOT
