import pytest

from tests.encoders import checkpoints


@pytest.fixture(scope="session")
def tiny_esm(tmp_path_factory):
    return checkpoints.write_esm2(tmp_path_factory.mktemp("esm2"))


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    return checkpoints.write_prott5(tmp_path_factory.mktemp("prott5"))
