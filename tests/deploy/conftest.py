from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download


@pytest.fixture(scope="session")
def small_model():
    """The folder of ESM-2 8M, fetched before any test leaves for its private network."""
    for name in "config.json", "model.safetensors":
        path = hf_hub_download("facebook/esm2_t6_8M_UR50D", name)
    return Path(path).parent
