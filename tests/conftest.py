import jax
import pytest

import jaxrl

# Two devices, whatever the machine, so that batches of seeds take the sharded path.
jaxrl.setup(cores=2, cache=False)
# Most tests spend far longer compiling than running. The old emitters, which jax 0.11 has
# dropped, compile three times as fast. Processes that tests start get the usual ones.
jax.config.update("jax_disable_most_optimizations", True)
if jax.__version_info__ < (0, 11):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
        jax.devices()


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
