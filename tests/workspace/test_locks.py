import threading
from contextlib import ExitStack

import pytest

from my_agent.workspace.locks import locked


@pytest.mark.parametrize("name", ["", "new/folder/lock"], ids=["folder", "file"])
def test_a_lock_has_one_holder_at_a_time(tmp_path, name):
    path, create = tmp_path / name, bool(name)
    with locked(path, create=create):
        for shared in (True, False):
            with pytest.raises(BlockingIOError, match="in use"), locked(path, shared=shared, wait=0.01):
                pass
    with locked(path, shared=True), locked(path, shared=True, wait=0), pytest.raises(BlockingIOError):
        ExitStack().enter_context(locked(path, wait=0))


@pytest.mark.parametrize("wait", [None, 60])
def test_a_lock_is_waited_for(tmp_path, wait):
    held, order = ExitStack(), []
    held.enter_context(locked(tmp_path))
    held.callback(order.append, "first")
    threading.Timer(0.05, held.close).start()
    with locked(tmp_path, wait=wait):
        assert order == ["first"]


def test_what_is_missing_is_made_only_if_asked(tmp_path):
    with pytest.raises(FileNotFoundError), locked(tmp_path / "gone"):
        pass
    assert not list(tmp_path.iterdir())
