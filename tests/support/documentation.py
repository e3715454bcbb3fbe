"""Runs the Python code of a documentation page."""

import re


def assert_program_passes(services, source):
    """Run `source` as a script and, if it defines tests, under pytest."""
    (services.directory / "page.py").write_text(source)
    assert services.start_python("page.py").wait() == 0
    if re.search(r"^def test_", source, re.MULTILINE):
        assert services.start_python("-m", "pytest", "page.py").wait() == 0


def remove_timeout_lines(output):
    """An `Engine` logs these to stderr, in no fixed order with the program's own output."""
    return re.sub(r"deferral\.\w+: task timed_out .*\n", "", output)
