"""Set-up is the project's own where it has any, and every route gets a request that succeeds."""

import json
from textwrap import dedent

from snippet import expect

from covsearch.generation.lessons import Lessons
from covsearch.testcase.helpers import name_of

QUICK = ("--max-executions", "200", "--no-mutation")
VAULT = """
    import zlib

    class Vault:
        def __init__(self, code: str):
            if zlib.crc32(code.encode()) != 1247743521:
                raise ValueError("wrong code")
            self.coins = 0
"""
BANK = """
    from shop.vaults import Vault

    def deposit(vault: Vault, coins: int) -> int:
        vault.coins += coins
        return vault.coins
"""
FIXTURES = """
    import pytest
    from shop.vaults import Vault

    CODE = "zghvpt"

    def backwards(text):
        return text[::-1]

    @pytest.fixture{scope}
    def vault():
        return Vault(backwards(CODE))
"""
ITEMS = """
    from fastapi import Depends, FastAPI, HTTPException
    from fastapi.security import HTTPBearer
    from sqlalchemy import Column, ForeignKey, Integer, String, create_engine
    from sqlalchemy.orm import Session, declarative_base

    Base, app = declarative_base(), FastAPI()

    class User(Base):
        __tablename__ = "user"
        id = Column(Integer, primary_key=True)

    class Item(Base):
        __tablename__ = "item"
        id = Column(Integer, primary_key=True)
        title = Column(String, nullable=False)
        owner = Column(Integer, ForeignKey("user.id"))

    def get_db():
        yield Session(create_engine("postgresql://nowhere"))

    def current_user(token=Depends(HTTPBearer())):
        raise HTTPException(401)

    @app.get("/items/{number}")
    def read(number: int, user=Depends(current_user), db: Session = Depends(get_db)):
        item = db.get(Item, number)
        return {"title": item.title, "mine": item.owner == user.id}
"""
DJANGO = {
    "manage.py": "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'conf')",
    "conf.py": """
        SECRET_KEY, ROOT_URLCONF, LOGIN_URL = "test", "books.urls", "/login"
        INSTALLED_APPS = ["books"]
        INSTALLED_APPS += [f"django.contrib.{n}" for n in ("auth", "contenttypes", "sessions")]
        MIDDLEWARE = [
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ]
        ENGINE = "django.template.backends.django.DjangoTemplates"
        TEMPLATES = [{"BACKEND": ENGINE, "APP_DIRS": True}]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "data.db"}}
    """,
    "books/__init__.py": "",
    "books/models.py": """
        from django.db import models

        class Book(models.Model):
            title = models.CharField(max_length=80)
            slug = models.SlugField()
    """,
    "books/views.py": """
        from django.contrib.auth.mixins import LoginRequiredMixin
        from django.views.generic import DetailView
        from .models import Book

        class BookDetail(LoginRequiredMixin, DetailView):
            model = Book
    """,
    "books/urls.py": """
        from django.urls import path
        from .views import BookDetail

        urlpatterns = [path("books/<slug:slug>", BookDetail.as_view())]
    """,
    "books/templates/books/book_detail.html": "<html>{{ book.title }}</html>" + " " * 400,
}


def shop(project):
    project.write("shop/__init__.py", "")
    project.write("shop/vaults.py", VAULT)
    project.write("shop/bank.py", BANK)


def test_a_conftests_fixture_builds_what_the_search_could_not(project):
    shop(project)
    project.write("tests/conftest.py", FIXTURES.format(scope=""))
    outcome = project.generate("shop.bank", *QUICK)
    assert "def test_deposit(vault):" in outcome.suite
    assert "Vault(" not in outcome.suite
    assert project.pytest("tests").returncode == 0


def test_a_fixture_that_all_tests_share_is_left_alone():
    conftest = FIXTURES.format(scope="(scope='session')")
    files = {"shop/__init__.py": "", "shop/vaults.py": VAULT, "tests/conftest.py": conftest}
    expect(BANK, module="shop.bank", files=files, lacks=["(vault)"], mocks="never", within=100)


def test_a_models_fixture_is_kept_whole_unless_it_meddles():
    lessons = Lessons()
    meddling = "@pytest.fixture\ndef stub(monkeypatch):\n    monkeypatch.setattr(Vault, 'x', 1)"
    lessons.learn_set_up("shop.vaults", f"{dedent(FIXTURES.format(scope=''))}\n{meddling}")
    assert [*map(name_of, lessons.set_up_for("shop.bank"))] == ["vault"]
    assert lessons.set_up_for("another.bank") == []


def test_a_models_fixture_for_one_module_serves_the_next(project):
    shop(project)
    test = "def test_starts_empty(vault):\n    assert vault.coins == 0\n"
    reply = f"```python\n{dedent(FIXTURES.format(scope=''))}\n{test}```"
    project.write("replies.jsonl", json.dumps({"module": "shop.vaults", "reply": reply}))
    options = "--budget", "16", "--jobs", "1", "--replay", "replies.jsonl", "--no-mutation"
    outcome = project.command("shop.vaults", "shop.bank", bounds=options)
    assert outcome.status == 0, outcome.stderr
    written = project.read("tests/generated/test_shop_bank.py")
    assert "def test_deposit(vault):" in written
    assert "Vault(backwards(" in written
    assert project.pytest("tests").returncode == 0


def test_a_fastapi_route_is_requested_as_the_first_user_and_as_nobody():
    has = ["dependency_overrides, {current_user:", '"mine": True', "without_login"]
    expect(ITEMS, has=has, within=100)


def test_a_generic_view_is_tested_on_a_row_and_for_its_login(project):
    for name, text in DJANGO.items():
        project.write(name, text)
    project.generate("books.views", *QUICK)
    assert project.pytest("tests").returncode == 0
    for name, old in [("templates/books/book_detail.html", ".title"), ("views.py", "Mixin, ")]:
        text = project.read(f"books/{name}")
        broken = text.replace(f"LoginRequired{old}", "").replace(old, ".pk")
        project.write(f"books/{name}", broken)
        assert project.pytest("tests").returncode == 1, name
        project.write(f"books/{name}", text)


def test_a_variable_that_a_fixture_sets_is_not_unset_by_the_test(project):
    conftest = """
        import pytest
        import shop

        @pytest.fixture
        def region(monkeypatch):
            monkeypatch.setenv("SHOP_REGION", "north")
            yield
    """
    project.write("conftest.py", conftest)
    project.write(
        "shop.py", "import os\ndef depot():\n    return os.environ['SHOP_REGION'].title()"
    )
    suite = project.generate("shop", "--no-mutation").suite
    assert '== "North"' in suite
    assert "delenv" not in suite
