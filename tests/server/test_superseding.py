"""A save holds until its file changes, also while the servers of two deploys overlap."""

import pytest

from tests.processes import until
from tests.server.served import Served
from tests.server.test_saving import flow, scheduled

JANUARY, JUNE = "schedule: 0 0 1 1 *\n", "schedule: 0 0 1 6 *\n"


@pytest.fixture
def deploy(cli, tmp_path):
    def start(value, more="", *args):
        (tmp_path / "filed.yaml").write_text(flow("filed", value, more))
        return Served(cli, "filed.yaml", *args)

    return start


def stop(*servers):
    for api in servers:
        api.process.terminate()
        api.process.wait()


def gives(api):
    return api.until(api.act("/runs", flow="filed"), "finished")["output"]["a"]


def ended(api):
    return sum(each["action"] == "flow.superseded" for each in api.read("/audit"))


def test_a_save_does_not_come_back_when_its_file_is_reverted(deploy):
    api = deploy(1)
    saved = api.act("/flows", source=flow("filed", 5, JUNE))
    stop(api)
    api = deploy(2)
    assert gives(api) == 2 and "flow.superseded" in api.process.err.read_text()
    api.act("/flows", source=flow("filed", 6, JUNE))
    stop(api)
    for value in (1, 2):
        api = deploy(value)
        assert (gives(api), scheduled(api)) == (value, [])
        stop(api)
    api = deploy(1)
    text = api.read(f"/versions/{saved['version']}", revision=saved["revision"])["source"]
    api.act("/flows", source=text, base=api.read("/flows/filed")["revision"])
    assert (gives(api), scheduled(api), ended(api)) == (5, [("filed", "0 0 1 6 *")], 2)


def test_old_servers_keep_a_save_until_the_deploy_is_rolled_back(deploy):
    old = deploy(1, JANUARY)
    old.act("/flows", source=flow("filed", 5))
    new = deploy(2)
    assert (gives(old), gives(new), scheduled(new)) == (5, 2, [])
    stop(new)
    reverted = deploy(1, JANUARY)
    assert (gives(reverted), gives(old), scheduled(old)) == (1, 1, [("filed", "0 0 1 1 *")])


def test_an_old_server_does_not_end_a_save_over_the_new_file_unless_it_is_a_rollback(deploy):
    old, new = deploy(1), deploy(2, "", "--no-worker")
    new.act("/flows", source=flow("filed", 6))
    stop(old)
    old = deploy(1)
    # All the new servers are away for a while, but one of them was started last.
    stop(deploy(2), new)
    new = deploy(2)
    assert (gives(new), ended(new)) == (6, 0)
    stop(old)
    old = deploy(1)
    stop(new)
    until(lambda: ended(old))
    assert gives(deploy(2)) == 2


@pytest.mark.parametrize("now", ["", JUNE], ids=["removed", "changed"])
def test_an_edit_of_only_the_files_schedule_counts_and_one_of_a_comment_does_not(deploy, now):
    api = deploy(1, JANUARY)
    api.act("/flows", source=flow("filed", 5, JANUARY))
    stop(api)
    api = deploy(1, f"# A note.\n{JANUARY}")
    assert gives(api) == 5
    stop(api)
    api = deploy(1, now)
    assert (gives(api), scheduled(api)) == (1, [("filed", "0 0 1 6 *")] if now else [])
