from concurrent.futures import ThreadPoolExecutor

import pytest

from siftwell.errors import InputError
from siftwell.settings import Settings
from siftwell.store.sealing import KEY_FILE, seal, unseal


def test_racing_first_uses_share_one_private_key_file(tmp_path):
    settings = Settings(home=tmp_path / "new")
    with ThreadPoolExecutor(3) as pool:
        sealed = list(pool.map(seal, [settings] * 3, ["hunter2 é"] * 3))
    assert [unseal(settings, each) for each in sealed] == ["hunter2 é"] * 3
    assert "hunter2" not in "".join(sealed)
    [key_file] = settings.home.iterdir()
    assert key_file.stat().st_mode & 0o777 == 0o600


def test_the_key_file_can_move_into_the_setting_of_another_host(tmp_path):
    sealed = seal(Settings(home=tmp_path), "hunter2")
    other = Settings(home=tmp_path / "other", secret_key=(tmp_path / KEY_FILE).read_text().strip())
    assert unseal(other, sealed) == "hunter2"
    assert not other.home.exists()


@pytest.mark.parametrize("key", ["", "another"])
def test_a_missing_or_wrong_key_names_the_remedy(tmp_path, key):
    sealed = seal(Settings(home=tmp_path, secret_key="right"), "hunter2")
    with pytest.raises(InputError, match="SIFTWELL_SECRET_KEY"):
        unseal(Settings(home=tmp_path, secret_key=key), sealed)
