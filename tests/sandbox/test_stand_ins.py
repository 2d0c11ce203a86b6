import base64
import os
import random
import string

import pytest

from covsearch.sandbox.privacy.serving import StandInServer
from covsearch.sandbox.privacy.values import stand_in


@pytest.mark.parametrize(
    ("name", "real", "made"),
    [
        ("PAGE_SIZE", "25", "10"),
        ("DB_PORT", "5433", "8000"),
        ("DEBUG", "True", "false"),
        ("LOG_LEVEL", "WARNING", "INFO"),
        ("DB", "mysql+pymysql://root:pw@db/shop", "mysql+pymysql://user:fake@example.com/0"),
        ("DB", "sqlite:////srv/shop.db", "sqlite:///fake.db"),
        ("ORIGINS", "https://a.shop,https://b.shop", "https://example.com"),
        ("ADMIN", "ada@shop.example", "user@example.com"),
        ("API_TOKEN", "made-up-4711", "fake-api-token"),
        ("EMPTY", "", ""),
    ],
)
def test_a_stand_in_has_the_shape_of_the_real_value(name, real, made):
    assert stand_in(name, real) == made


def test_keys_stay_usable():
    assert len(stand_in("SECRET_KEY", "x!" * 25)) == 32
    fernet = base64.urlsafe_b64encode(bytes(range(32))).decode()
    assert {len(base64.urlsafe_b64decode(stand_in("KEY", fernet, v))) for v in (0, 1)} == {32}


def test_no_part_of_a_secret_survives():
    rng = random.Random(1)
    for _ in range(500):
        secret = "".join(rng.choices(string.ascii_letters + string.digits, k=12))
        form = rng.choice(
            ["{}", "https://{}.shop/x", "redis://u:{}@h", '["{}"]', "{},b", "{}@a.io"]
        )
        assert secret[:6] not in stand_in("VALUE", form.format(secret), rng.randrange(2))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_a_settings_file_is_read_as_people_save_it(tmp_path, encoding):
    project, scratch = tmp_path / "project", tmp_path / "scratch"
    for folder in (project, scratch):
        folder.mkdir()
    (project / "app.py").write_text('STAGES = ("local", "staging")\n')
    (project / ".env").write_bytes("STAGE=staging\r\n# é\r\nCITY='Zürich'\r\n".encode(encoding))
    os.close(StandInServer(str(scratch), str(project), 0, False).their_end)
    (copy,) = scratch.rglob(".env")
    assert copy.read_text() == "STAGE=staging\nCITY=fake-city\n"
