"""`--explain`: a model names finished tests and says what each is about. It changes no code."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..llm_client.asking import Model
from ..llm_client.tokens import CHARACTERS_PER_TOKEN
from ..testcase.draft import Draft
from ..testcase.write.testfile import render_file

TESTS_PER_REQUEST = 8  # small models lose their place in a longer list
REPLY_TOKENS_PER_TEST = 60
MAX_NAME, MAX_COMMENT = 72, 160
_ANSWER = re.compile(r"^\W*(test_\w+)\W*\|\W*(test_[a-z0-9_]+)\W*\|(.*)$", re.MULTILINE | re.ASCII)
_PROMPT = """\
These pytest tests were generated for the Python module {module}:

```python
{tests}```

For each test, write one line in this form, and nothing else:
present name | a better name that starts with test_ and states the behaviour | one short sentence"""


def explain(module: str, drafts: Sequence[Draft], model: Model) -> list[Draft]:
    """Those that the model says nothing usable about stay as they are."""
    batches = _batches(module, drafts, model.options.context_tokens * CHARACTERS_PER_TOKEN)
    prompts = (_PROMPT.format(module=module, tests=text) for text in batches)
    allowed = REPLY_TOKENS_PER_TEST * min(len(drafts), TESTS_PER_REQUEST)
    answers: dict[str, tuple[str, str]] = {}
    for reply in model.answers(prompts, allowed):
        for old, new, sentence in _ANSWER.findall(reply):
            answers.setdefault(old, (new, sentence.strip(" |`\r")))
    taken = {draft.name for draft in drafts}
    explained = []
    for draft in drafts:
        name, sentence = answers.get(draft.name, (draft.name, ""))
        if name in taken or len(name) > MAX_NAME:
            name = draft.name
        taken.add(name)
        # "type:", "noqa:" and their like would be read as instructions by other tools.
        is_prose = len(sentence) <= MAX_COMMENT and not re.search(r"[:#]|noqa", sentence)
        explained.append(draft._replace(name=name, comment=sentence if is_prose else ""))
    return explained


def _batches(module: str, drafts: Sequence[Draft], room: int) -> Iterator[str]:
    start = 0
    while start < len(drafts):
        for count in range(TESTS_PER_REQUEST, 0, -1):
            text = render_file(module, drafts[start : start + count], parametrize=False).text
            if len(text) <= room:
                yield text
                break
        start += count
