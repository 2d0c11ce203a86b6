"""Starts a nursery for one module's campaign."""

from __future__ import annotations

from pathlib import Path
from time import monotonic

from ..breeding.client import Brood, breed
from ..breeding.messages import Attacked, Order
from ..campaign.campaign import Campaign
from ..common import events
from ..common.errors import EngineError
from ..common.output import shared_modules
from ..verify.borrowed_tools import lendable

# For breaking laws: a share of the time that is left, the most for each, and what starting takes.
ATTACK_SHARE, LAW_SECONDS, LEAST_ATTACK_SECONDS = 0.3, 10.0, 3.0


def order_for(campaign: Campaign, home: Path, text: str, seconds: float) -> Order:
    """With this text as the file at `home`, and no other tests."""
    tools = lendable(), shared_modules(home.parent)
    order = Order(campaign.target, [], [], str(home), text, *tools, monotonic() + seconds)
    return order._replace(seed=campaign.options.seed, bare=campaign.is_bare)


def brood_of(campaign: Campaign, order: Order) -> Brood:
    def tick() -> bool:
        campaign.show(events.FINISHING)
        return campaign.is_interrupted()

    try:
        brood = breed(campaign.python, str(campaign.options.project), order, tick)
    except EngineError as error:
        brood = Brood(errors=[str(error)])
    campaign.report_errors(brood.errors)
    return brood


def attacked(campaign: Campaign, home: Path, laws: str) -> list[Attacked]:
    """`laws` is a file that has no other tests."""
    seconds = min(ATTACK_SHARE * campaign.budget.left, LAW_SECONDS * laws.count("given("))
    order = order_for(campaign, home, laws, max(seconds, LEAST_ATTACK_SECONDS))
    attacks = brood_of(campaign, order._replace(attacks=True)).attacks
    said = (f"{each.test} on {each.examples} inputs {each.breaking}" for each in attacks)
    campaign.observer.debug(f"attacked {'; '.join(said)}")
    return attacks
