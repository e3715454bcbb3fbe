"""The documentation's code runs, and the files, headings and make targets that it refers to exist."""

import re
import shlex

import pytest

from tests.support.documentation import assert_program_passes, remove_timeout_lines
from tests.support.services import REPOSITORY_ROOT

README = REPOSITORY_ROOT / "README.md"
TUTORIAL = REPOSITORY_ROOT / "docs" / "tutorial.md"
TUTORIAL_POSTGRES_URL = "postgresql://deferral@db.internal/deferral"
PAGES = [
    README,
    REPOSITORY_ROOT / "CHANGELOG.md",
    REPOSITORY_ROOT / "CONTRIBUTING.md",
    *sorted((REPOSITORY_ROOT / "docs").rglob("*.md")),
]
# A block after `<!-- needs: REQUIREMENT -->` is run by the tests that set up REQUIREMENT.
CODE_BLOCK_PATTERN = re.compile(
    r"^(?:<!-- needs: (?P<requirement>[^\n]*) -->\n+)?```(?P<language>\w*)\n(?P<code>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)


def extract_code_blocks(page, language, requirement=None):
    blocks = CODE_BLOCK_PATTERN.finditer(page.read_text())
    return [
        block["code"] for block in blocks if block.group("language", "requirement") == (language, requirement)
    ]


def extract_prose(page):
    return CODE_BLOCK_PATTERN.sub("", page.read_text())


def extract_links(page):
    """Return the absolute path and the anchor of every relative link in `page`."""
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", extract_prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def extract_anchors(page):
    headings = re.findall(r"^#+ (.*)", extract_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def parametrize_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def write_tutorial_files(directory):
    """Save each Python block under the file name in its first line, a comment."""
    for source in extract_code_blocks(TUTORIAL, "python"):
        file_name = source.splitlines()[0].removeprefix("# ")
        (directory / file_name).write_text(source)


def run_shell_commands(services, script):
    """Run the lines of `script` with this interpreter, and return the foreground commands' output."""
    environment = {}
    outputs = []
    for line in script.splitlines():
        match shlex.split(line, comments=True):
            case ["export", assignment]:
                name, _, value = assignment.partition("=")
                environment[name] = value
            case [*command, "&"]:
                services.start_python("-m", *command, env=environment)
            case command:
                arguments = command[1:] if command[0] == "python" else ["-m", *command]
                process = services.start_python(*arguments, env=environment)
                assert process.wait() == 0, line
                outputs.append(process.output)
    return "".join(outputs)


@parametrize_pages([page for page in PAGES if page != TUTORIAL and extract_code_blocks(page, "python")])
def test_page_program_passes(services, page):
    assert_program_passes(services, "\n\n".join(extract_code_blocks(page, "python")))


@pytest.mark.slow
def test_tutorial_commands_print_documented_output(services):
    write_tutorial_files(services.directory)
    output = run_shell_commands(services, "".join(extract_code_blocks(TUTORIAL, "sh")))
    (expected_output,) = extract_code_blocks(TUTORIAL, "text")
    assert expected_output in remove_timeout_lines(output)
    assert "3 passed" in output
    assert "exported customers" in output


@pytest.mark.slow
def test_tutorial_deploys_on_postgres(services, postgres):
    write_tutorial_files(services.directory)
    (script,) = extract_code_blocks(TUTORIAL, "sh", requirement="PostgreSQL")
    assert TUTORIAL_POSTGRES_URL in script
    script = script.replace(TUTORIAL_POSTGRES_URL, shlex.quote(postgres.create_database()))
    assert "exported invoices" in run_shell_commands(services, script)


@parametrize_pages(PAGES)
def test_link_targets_exist(page):
    for path, anchor in extract_links(page):
        assert path.exists()
        assert not anchor or anchor in extract_anchors(path)


@parametrize_pages(PAGES)
def test_make_targets_exist(page):
    targets = re.findall(r"^([\w-]+):", (REPOSITORY_ROOT / "Makefile").read_text(), re.MULTILINE)
    commands = [*re.findall(r"`([^`]+)`", extract_prose(page)), *extract_code_blocks(page, "sh")]
    assert set(re.findall(r"^make ([a-z-]+)", "\n".join(commands), re.MULTILINE)) <= set(targets)


def test_readme_links_to_every_page():
    assert set(PAGES) - {README} <= {path for path, _ in extract_links(README)}
