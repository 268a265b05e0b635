"""The examples in the manual run as written, and its links lead somewhere."""

import re
import shlex

import pytest
from projects import CHECKOUT, Project, fresh_checkout, table

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
START_OUTSIDE_A_PROJECT = {"README.md", "tutorial.md", "python-api.md", "searchcv.md"}


def script_of(page):
    """Return the page's examples as one shell script. Python blocks in a row share a process."""
    steps, python = [], ""
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
        if file := re.match(r"# (\S+\.(?:py|yaml))\n", code):
            steps.append(f"printf %s {shlex.quote(code)} > {file[1]}")
        elif language == "python":
            steps = steps[:-1] if python else steps
            python += code
            steps.append(f"printf %s {shlex.quote(python)} > example.py && python example.py")
            continue
        elif language == "sh":
            steps.append(code)
        else:
            continue
        python = ""
    return "\n".join(steps)


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(script_of, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    frame = table(300).rename(columns={"y": "churned"})
    frame.assign(plan=["basic", "plus", "pro"] * 100).to_csv(
        tmp_path / "customers.csv", index=False
    )
    project = Project(tmp_path)
    if page.name == "stepwise.md":
        project = fresh_checkout(tmp_path / "checkout")
    elif page.name not in START_OUTSIDE_A_PROJECT:
        project.cvledger("init", "churn", "--data", "customers.csv", "--target", "churned")
        project = Project(tmp_path / "churn")
    done = project.shell("bash", "-ec", script_of(page))
    if page.name in ("tutorial.md", "stepwise.md"):
        shown = "".join(re.findall(r"^```text\n(.*?)^```", page.read_text(), re.M | re.S))
        assert not [line for line in shown.splitlines() if line not in done]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert not [target for target in targets if not (page.parent / target).exists()]
