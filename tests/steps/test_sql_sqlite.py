from tests.steps.test_sql_session import run


async def test_an_absolute_url_works_once_the_current_folder_is_deleted(tmp_path, monkeypatch):
    url, folder = f"sqlite:///{tmp_path}/users.db", tmp_path / "release"
    (tmp_path / "users.db").touch()
    folder.mkdir()
    monkeypatch.chdir(folder)
    await run(url, "CREATE TABLE paid (n int)")
    folder.rmdir()
    assert (await run(url, "SELECT count(*) FROM paid"))["rows"] == [[0]]
