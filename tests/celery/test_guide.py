"""The example in the Celery guide runs with a real broker and worker."""

import re
import shlex

import pytest

from tests.support.services import REPOSITORY_ROOT


@pytest.mark.slow
def test_guide_example_runs_successfully(services, redis):
    guide_text = (REPOSITORY_ROOT / "docs/celery.md").read_text()
    (app_source,) = re.findall(r"```python\n(.*?)```", guide_text, re.DOTALL)
    (services.directory / "shop.py").write_text(app_source)
    (script,) = re.findall(r"```sh\n(export .*?)```", guide_text, re.DOTALL)
    environment = {"TMPDIR": str(services.directory)}
    for line in script.replace("redis://127.0.0.1:6379/0", redis.url).splitlines():
        arguments = shlex.split(line, comments=True)
        if arguments[0] == "export":
            environment.update([arguments[1].split("=", 1)])
        elif arguments[-1] == "&":
            services.start_python("-m", *arguments[:-1], env=environment)
        else:
            process = services.start_python("-m", *arguments, env=environment)
            assert process.wait() == 0, process.output
    assert "job-7 is done" in process.output
