"""A worker claims the steps that are pinned to its host, since a broker could deliver them to another."""

import pytest

from tests.operators.commands import WAIT_FOR_BARRIER, build_operator


@pytest.mark.slow
def test_pinned_resume_bypasses_broker(cluster, tmp_path):
    cluster.start()
    cluster.add_runner()
    id = cluster.client.submit(build_operator(f"{WAIT_FOR_BARRIER}; echo done", tmp_path, deferrable=True))
    cluster.wait_for_state(id, "deferred")
    (tmp_path / "barrier").touch()
    assert cluster.wait_for_completion(id).state == "success"
    assert cluster.client.logs(id).splitlines()[-1] == "done"
    assert cluster.get_state_history(id).count("queued") == 1
