"""Quote the price of sending parcels."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from enum import Enum

MAX_GRAMS = 30_000
FREE_SHIPPING_CENTS = 15_000
NEIGHBOURS = ("AT", "BE", "CH", "FR", "NL")
TRACKING_NUMBER = re.compile(r"([A-Z]{2})(\d{8})(\d)")


class Service(Enum):
    ECONOMY = "economy"
    EXPRESS = "express"
    OVERNIGHT = "overnight"


class Undeliverable(Exception):
    """No service takes this shipment."""


@dataclass(frozen=True)
class Parcel:
    grams: int
    longest_side_cm: int = 30
    fragile: bool = False

    def __post_init__(self) -> None:
        if self.grams <= 0:
            raise ValueError("a parcel must weigh something")

    @property
    def size(self) -> str:
        if self.grams > MAX_GRAMS or self.longest_side_cm > 175:
            return "freight"
        if self.grams <= 500 and self.longest_side_cm <= 35:
            return "letter"
        return "box"


def zone(country: str) -> int:
    """0 at home, 1 next door, 2 anywhere else."""
    code = country.strip().upper()
    if len(code) != 2 or not code.isalpha():
        raise ValueError(f"not a country code: {country!r}")
    if code == "DE":
        return 0
    return 1 if code in NEIGHBOURS else 2


def discount_percent(coupon: str) -> int:
    """Coupons look like SAVE-15. Staff have their own."""
    if coupon == "STAFF-ONLY":
        return 100
    if not coupon.startswith("SAVE-"):
        return 0
    amount = coupon.removeprefix("SAVE-")
    if not amount.isdecimal():
        raise ValueError("the coupon has no amount")
    return min(int(amount), 50)


def is_tracking_number(text: str) -> bool:
    """Two letters, eight digits and a check digit."""
    match = TRACKING_NUMBER.fullmatch(text)
    if match is None:
        return False
    return sum(map(int, match[2])) % 10 == int(match[3])


@dataclass
class Shipment:
    country: str = "DE"
    service: Service = Service.ECONOMY
    parcels: list[Parcel] = field(default_factory=list)
    sealed: bool = False

    def add(self, parcel: Parcel) -> None:
        if self.sealed:
            raise RuntimeError("the shipment is already sealed")
        if parcel.size == "freight":
            raise Undeliverable("too large for a parcel service")
        self.parcels.append(parcel)

    def seal(self) -> None:
        if not self.parcels:
            raise RuntimeError("there is nothing to send")
        self.sealed = True

    def average_grams(self) -> float:
        # A bug, left in for the demo to find: a shipment may be empty.
        return sum(parcel.grams for parcel in self.parcels) / len(self.parcels)

    def quote(self, order_cents: int = 0, coupon: str = "") -> int:
        """The price in cents."""
        distance = zone(self.country)
        if self.service is Service.OVERNIGHT and distance == 2:
            raise Undeliverable("overnight does not go that far")
        if self.service is Service.ECONOMY and order_cents >= FREE_SHIPPING_CENTS:
            return 0
        cents = 0
        for parcel in self.parcels:
            cents += 180 if parcel.size == "letter" else 490 + parcel.grams // 1000 * 60
            if parcel.fragile:
                cents += 350
        if self.service is not Service.ECONOMY:
            cents *= 2
        return cents * (1 + distance) * (100 - discount_percent(coupon)) // 100
