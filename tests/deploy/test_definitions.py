"""What can be checked of the definitions without their platforms."""

import json
import os
import re
import shlex
import subprocess
from importlib.metadata import version

import botocore.session
import pytest
import yaml
from botocore.validate import ParamValidator

from tests.deploy.machines import DEPLOY


def enum_faults(value, shape):
    """botocore's validator checks names and types, but leaves enumerations to the service."""
    if isinstance(value, dict) and shape.type_name == "structure":
        return [bad for key in value for bad in enum_faults(value[key], shape.members[key])]
    if isinstance(value, list):
        return [bad for item in value for bad in enum_faults(item, shape.member)]
    allowed = getattr(shape, "enum", None)
    return [value] if allowed and value not in allowed else []


def test_the_batch_definition_fits_the_service_model():
    definition = json.loads((DEPLOY / "aws-batch.json").read_text())
    service = botocore.session.get_session().get_service_model("batch")
    shape = service.operation_model("RegisterJobDefinition").input_shape
    assert ParamValidator().validate(definition, shape).generate_report() == ""
    assert enum_faults(definition, shape) == []
    container = definition["nodeProperties"]["nodeRangeProperties"][0]["container"]
    assert [secret["name"] for secret in container["secrets"]] == ["RAY_AUTH_TOKEN"]


def test_the_rayjob_has_a_token_and_names_the_ray_in_use():
    cluster = yaml.safe_load((DEPLOY / "rayjob.yaml").read_text())["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]


def test_the_image_copies_files_that_exist():
    copies = re.findall(r"^COPY (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    sources = [source for line in copies for source in shlex.split(line)[:-1]]
    assert sources and [name for name in sources if not (DEPLOY.parent / name).exists()] == []


@pytest.mark.parametrize(
    ("arguments", "token", "message"),
    [(["worker", "127.0.0.1:9"], "", "set RAY_AUTH_TOKEN"), (["head", "6379"], "x", "usage")],
)
def test_a_node_refuses_to_start_without_a_token_or_a_job(arguments, token, message):
    environment = os.environ | {"RAY_AUTH_TOKEN": token, "RAY_AUTH_TOKEN_PATH": ""}
    node = subprocess.run(
        [DEPLOY / "node.sh", *arguments], env=environment, capture_output=True, text=True
    )
    assert node.returncode == 2 and message in node.stderr
