"""What the worker scripts share."""

import contextlib
import os
import re
import traceback
import urllib.request


def worker_id():
    server = os.environ["SLICERUN_VIRTUAL_METADATA"]
    url = f"http://{server}/computeMetadata/v1/instance/attributes/agent-worker-number"
    request = urllib.request.Request(url, headers={"Metadata-Flavor": "Google"})
    with urllib.request.urlopen(request) as response:
        return int(response.read())


@contextlib.contextmanager
def raises(kind, match):
    """As pytest's, which the newest frameworks' environment lacks."""
    try:
        yield
    except kind as error:
        assert re.search(match, str(error)), error
    else:
        raise AssertionError(f"nothing was raised, and not: {match}")


def run_checks(namespace):
    """Runs all the checks of a script, since starting a framework costs more than they do."""
    checks = {name: check for name, check in namespace.items() if name.startswith("check_")}
    failed = []
    for name, check in checks.items():
        try:
            check()
        except Exception:
            traceback.print_exc()
            failed.append(name)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")
    print(f"passed {len(checks)} checks")
