import pytest

pytest_plugins = ["pytester"]


def pytest_ignore_collect(collection_path, config: pytest.Config):
    """Skip collecting the self-tests in a gate run, since none of them is a gate."""
    option = config.option
    is_gate_run = getattr(option, "magicka_full", False) or getattr(option, "magicka_fast", False)
    return (is_gate_run and collection_path.parent.name == "tests") or None
