"""The time zones of pandas and of Python's own dates, as plain values and back."""

import re
from datetime import timedelta, timezone, tzinfo
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

Zone = dict[str, Any]


def describe(zone: tzinfo) -> Zone:
    """Its name in the zone database, or else its fixed offset.

    The name of a fixed offset is only a label: "CET" in the database has summer time.
    """
    if type(zone).__name__ == "tzfile":
        return {
            "key": re.sub(r"tzfile\('(.*zoneinfo/)?(.*)'\)", r"dateutil/\2", str(zone))
        }
    if type(zone).__name__ == "tzlocal":
        return {"key": "tzlocal()"}
    if isinstance(zone, ZoneInfo) and zone.key:
        return {"zoneinfo": zone.key}
    if key := getattr(zone, "zone", None):  # It is pytz's, the default of pandas 2.
        return {"key": key}
    if (offset := zone.utcoffset(None)) is None:
        return {"key": "UTC"}  # Rules that have no name cannot be made again.
    return {
        "seconds": offset.total_seconds(),
        "label": zone.tzname(None),
        "is_dateutil": type(zone).__name__ == "tzoffset",
    }


def build(zone: Zone) -> tzinfo:
    """The inverse of `describe`."""
    if "zoneinfo" in zone:
        return ZoneInfo(zone["zoneinfo"])
    if "key" in zone:
        return import_module("pandas").DatetimeTZDtype(tz=zone["key"]).tz
    offset, label = timedelta(seconds=zone["seconds"]), zone["label"]
    if zone["is_dateutil"]:
        return import_module("dateutil.tz").tzoffset(label, offset)
    unnamed = timezone(offset)
    return unnamed if label in (None, str(unnamed)) else timezone(offset, label)
