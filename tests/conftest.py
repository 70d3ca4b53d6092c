import os
import signal

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Some machines set this timeout to over 24 days, which overflows in the Hugging Face Hub's HTTP
# client. Limit the timeout to one day.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", "0")) > 86_400:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"


@pytest.fixture(scope="session", autouse=True)
def isolate_plan_cache(tmp_path_factory):
    """Cache the plans (compiled tokenizers) in a temporary directory instead of the user's."""
    os.environ["TOKENMILL_CACHE"] = str(tmp_path_factory.mktemp("plans"))


@pytest.fixture(scope="session", autouse=True)
def restore_sigint_handler():
    """A shell's background job starts with SIGINT ignored, which subprocesses would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_sessionfinish(session):
    """Fail on a skipped test if TOKENMILL_NO_SKIPS is set, as in CI, which has every dependency."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("TOKENMILL_NO_SKIPS") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
