import pathlib
import re
import subprocess
import sys

import nbclient
import nbformat

ROOT = pathlib.Path(__file__).parents[2]


def test_the_readme_example_runs():
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert float(subprocess.check_output([sys.executable, "-W", "error", "-c", example]).split()[0]) > 1


def test_the_notebook_runs_twice():
    notebook = nbformat.read(ROOT / "docs/examples/epochs.ipynb", as_version=4)
    notebook.cells += nbformat.read(ROOT / "docs/examples/epochs.ipynb", as_version=4).cells
    nbclient.NotebookClient(notebook, timeout=120, extra_arguments=["--HistoryManager.enabled=False"]).execute()
    pages = [
        output.get("data", {}).get("text/html", "") for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert sum("<th>epoch 1</th>" in page for page in pages) == 2
