"""The examples in the released manual still run on today's code."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RELEASE = "aad0343"
# Every page of that commit that has an example.
PAGES = [
    "README.md",
    "docs/explorer.md",
    "docs/large-data.md",
    "docs/models.md",
    "docs/numbers.md",
    "docs/pages.md",
    "docs/piml.md",
    "docs/sharing.md",
    "docs/teaching.md",
    "docs/your-model.md",
]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
def test_the_released_examples_run(page, tmp_path, monkeypatch):
    if git("cat-file", "-e", f"{RELEASE}^{{commit}}").returncode:
        pytest.skip("This copy of the project has no history to take the released manual from.")
    text = git("show", f"{RELEASE}:{page}").stdout
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(examples), f"{RELEASE}:{page}", "exec"), {})
