"""The HTML report, in a real browser."""

import re
import shutil
import subprocess

import pytest

from covsearch.generation.reports.markdown import code

HOSTILE = """
    def tag(n: int) -> str:
        if n * n < 0:
            return "never"
        return "</code><script>document.title = 'owned'</script>"

    def mean(numbers: list[int]) -> float:
        return sum(numbers) / length(numbers)
"""
# Sorts by the Uncovered column, follows a link to a test, and notes what it saw in the page.
PROBE = """<script>
document.querySelectorAll("th")[2].click();
const link = document.querySelector(".search a");
location.hash = link.hash; reveal();
const test = document.getElementById(link.hash.slice(1));
document.body.dataset.seen = [document.querySelector("tbody td").textContent,
  test.closest("details").open, test.textContent.slice(0, 9), document.title].join("|");
</script>"""
BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
QUIET = """--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update""".split()


@pytest.fixture
def page(project):
    project.write("web/hostile.py", HOSTILE)
    project.write("web/plain.py", "def one():\n    return 1\n")
    project.generate("web/", "--html", "report", "--max-executions", "4000", "--jobs", "2")
    return project.root / "report/index.html"


def test_the_page_is_whole_escaped_and_never_replaces_another(project, page):
    text = page.read_text()
    assert "<script>document.title" not in text
    assert not re.search(r"""(src|href)=["'](?!#)""", text)
    assert "Blocked: n * n &lt; 0 must be true. The closest values: 0 &lt; 0" in text
    assert "Finding: NameError" in text
    assert "Surviving mutant" in text
    page.write_text("mine")
    assert "covsearch did not write it" in project.run("web/", "--html", "report").stderr


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
def test_sorting_and_links_work_in_a_browser(page, tmp_path):
    page.write_text(page.read_text().replace("</body>", f"{PROBE}</body>"))
    command = [BROWSER, *QUIET, f"--user-data-dir={tmp_path}/profile", "--dump-dom", page.as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert 'data-seen="web.plain|true|def test_|covsearch: ' in document


def test_text_in_markdown_stays_text():
    assert code("a `b`\n@all <b>") == "`` a `b` @all <b> ``"
