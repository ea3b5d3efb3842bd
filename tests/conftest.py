import gc

import jax
import pytest

import jaxrl

gc.set_threshold(200_000)  # Traces make many objects and little garbage.
jaxrl.setup(cores=2, cache=False)
jax.config.update("jax_num_cpu_devices", 4)
# Most tests spend far longer compiling than running. The old emitters, which jax 0.11 has
# dropped, compile three times as fast. Processes that tests start get the usual ones.
jax.config.update("jax_disable_most_optimizations", True)
if jax.__version_info__ < (0, 11):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
        jax.devices()

# `train` sees two devices, so that batches of seeds take the sharded path.
_local_devices = jax.local_devices
jax.local_devices = lambda *arguments, **options: _local_devices(*arguments, **options)[:2]


@pytest.fixture
def four_devices(monkeypatch):
    """CPU devices, which `train` then uses."""
    devices = jax.devices("cpu")
    monkeypatch.setattr(jax, "local_devices", lambda *_, **__: devices)
    with jax.default_device(None if jax.default_backend() == "cpu" else devices[0]):
        yield devices


@pytest.fixture(autouse=True)
def _forget_the_last_agents_programs(request, last=[None]):  # noqa: B006
    """Each compiled program maps memory, and a process may hold only so many maps."""
    mark = request.node.get_closest_marker("xdist_group")
    group = mark.args[0] if mark else request.module
    if group != last[0]:
        jax.clear_caches()
    last[0] = group


def pytest_collection_modifyitems(items):
    """Keep an agent's tests together without xdist too."""
    items.sort(key=lambda item: getattr(item.get_closest_marker("xdist_group"), "args", ()))
