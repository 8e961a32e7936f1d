import pytest

from surefoot import InputError
from surefoot.model.settings import load_settings


def test_arguments_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    (tmp_path / "surefoot.toml").write_text("slots = 1\nlease_seconds = 1\nsweep_seconds = 0.5")
    monkeypatch.setenv("SUREFOOT_SLOTS", "2")
    monkeypatch.setenv("SUREFOOT_LEASE_SECONDS", "2")
    settings = load_settings(slots=3)
    assert (settings.slots, settings.lease_seconds, settings.sweep_seconds) == (3, 2, 0.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("key", ["db", "DB", "SUREFOOT_DB", "[surefoot]\r\ndb"])
def test_the_file_is_read_as_people_save_it(tmp_path, encoding, key):
    (tmp_path / "surefoot.toml").write_bytes(f'{key} = "sqlite:///任务数据.db"\r\n'.encode(encoding))
    assert load_settings().db == "sqlite:///任务数据.db"


def test_every_bad_setting_is_named_with_its_source(tmp_path, monkeypatch):
    (tmp_path / "surefoot.toml").write_text("lease_secs = 5")
    monkeypatch.setenv("SUREFOOT_SWEEP_SECONDS", "nan")
    with pytest.raises(InputError) as caught:
        load_settings()
    assert (
        caught.value.faults[0] == 'surefoot.toml: lease_secs: there is no such setting. Did you mean "lease_seconds"?'
    )
    assert caught.value.faults[1].startswith("SUREFOOT_SWEEP_SECONDS: ")
