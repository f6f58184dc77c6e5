"""Network namespaces with no way out, for tests that need addresses other than loopback."""

import os
import shutil
import subprocess

import pytest


def require_namespaces(*programs):
    """Skips the test where it cannot run. In CI, that is a failure."""
    missing = [name for name in ("ip", "unshare", *programs) if not shutil.which(name)]
    if missing:
        reason = f"needs {', '.join(missing)}"
    elif subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        reason = "needs root, to make network namespaces"
    else:
        return
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
