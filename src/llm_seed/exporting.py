"""Writes the requests of a run as a recording that lacks its replies."""

from __future__ import annotations

import json
from pathlib import Path

from ..llm_client.recorded import VERSION
from ..llm_client.styles import WHOLE
from ..llm_client.tokens import user
from ..sandbox.privacy.project import without_private_values
from . import recording
from .account import Account
from .briefing import Briefing


def export(
    path: Path, briefing: Briefing, account: Account | None, tokens: int, only: str | None
) -> int:
    """With no account, they ask for a suite. Returns how many there are."""
    if account is None:
        prompts = {
            part.target: briefing.opening(part, tokens) for part in briefing.parts(tokens, only)
        }
    else:
        prompts = {} if account.is_empty else {"": briefing.follow_up(account, tokens)}
    for target, prompt in prompts.items():
        entry = {
            "version": VERSION,
            "module": briefing.module,
            "target": target,
            "style": WHOLE,
            "messages": [user(without_private_values(prompt))],
        }
        recording.append(path, json.dumps(entry))
    return len(prompts)
