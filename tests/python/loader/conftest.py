import numpy as np
import pytest
from numbered import prepare_numbered_dataset


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """Numbered datasets by name, whose ids start at multiples of 10**7.

    "large" and "medium" have enough tokens for lanes, and "medium" has empty rows.
    """
    rng = np.random.default_rng(0)
    lengths = {
        "large": rng.geometric(1 / 400, 8000),
        "medium": rng.integers(0, 300, 8000),
        "small": rng.integers(1, 900, 150),
        "tiny": [5, 700],
    }
    return {
        name: prepare_numbered_dataset(
            tmp_path_factory.mktemp(name), lengths[name], index * 10**7, shard_size=1 << 22
        )
        for index, name in enumerate(lengths)
    }
