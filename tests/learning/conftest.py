import contextlib

import pytest

from tests.support.in_process import running_in
from tests.support.learning import Learning, for_memory
from tests.support.model_server import ModelServer


@pytest.fixture
def model():
    with contextlib.closing(ModelServer()) as server:
        yield server


@pytest.fixture
def learning(tmp_path, model):
    """Starts a daemon with these settings of the model, and returns its project `shop`."""
    with contextlib.ExitStack() as stack:

        def start(**more):
            store = stack.enter_context(running_in(tmp_path / "data", for_memory(model, **more)))
            return Learning(store, model)

        yield start


@pytest.fixture
def shop(learning):
    return learning()
