"""A chapter's exercises, as a teacher, a reader and a student each need them.

In a chapter's script, a cell tagged ``exercise`` holds a solution between nbgrader's marks. The
``check`` after it holds hidden tests, and an ``explanation`` is a model answer in words.
"""

import copy
import re
from typing import Any

from nbformat.v4 import new_code_cell, new_markdown_cell

_SOLUTION = re.compile(r"### BEGIN SOLUTION\n.*?### END SOLUTION", re.DOTALL)
_HIDDEN_TESTS = re.compile(r"### BEGIN HIDDEN TESTS\n.*?### END HIDDEN TESTS", re.DOTALL)
_MARKS = re.compile(r" *### (BEGIN|END) (SOLUTION|HIDDEN TESTS)\n?")
_FOLDED = {"tags": ["solution"], "jupyter": {"source_hidden": True, "outputs_hidden": True}}


def role(cell: Any) -> str | None:
    tags = cell.metadata.get("tags", [])
    return next((tag for tag in ("exercise", "check", "explanation") if tag in tags), None)


def for_teacher(notebook: Any) -> Any:
    """With what nbgrader needs to know of each cell: its name, its part and its points."""
    notebook, name = copy.deepcopy(notebook), ""
    for cell in filter(role, notebook.cells):
        if role(cell) == "exercise":
            name = re.findall(r"def (\w+)", cell.source)[0]
        marks: dict[str, Any] = {
            "schema_version": 3,
            "grade_id": f"{name}-{role(cell)}",
            "solution": role(cell) != "check",
            "grade": role(cell) != "exercise",
            "locked": role(cell) == "check",
            "task": False,
        }
        if role(cell) == "explanation":
            marks["points"] = 0  # Only a person can mark it, so its worth is theirs to set.
        elif role(cell) == "check":
            marks["points"] = 1 if cell.source.startswith("check(") else 2
        cell.metadata["nbgrader"] = marks
    return notebook


def for_learner(notebook: Any, *, solutions: bool) -> Any:
    """With a blank for each answer. Any ``solutions`` are folded under their blanks."""
    notebook, cells = copy.deepcopy(notebook), []
    for number, cell in enumerate(notebook.cells):
        if role(cell) == "exercise":
            following = notebook.cells[number + 1]
            stub = _SOLUTION.sub("return ...  # Your answer.", cell.source)
            own_check = _HIDDEN_TESTS.sub("", following.source)
            blank = new_code_cell(f"{stub}\n\n\n{own_check}".strip())
            answer = new_code_cell(
                _MARKS.sub("", f"# Solution\n{cell.source}\n\n\n{following.source}")
            )
        elif role(cell) == "explanation":
            blank = new_markdown_cell("*What did you predict? What happened, and why?*")
            answer = new_markdown_cell(f"**Solution.** {cell.source}")
        else:
            cells += [] if role(cell) else [cell]
            continue
        blank.update(id=cell.id, metadata={"tags": [role(cell)]})
        answer.update(id=f"{cell.id}-solution", metadata=_FOLDED, source=answer.source.strip())
        cells += [blank, answer] if solutions else [blank]
    notebook.cells = cells
    return notebook


def for_page(cell: Any) -> Any:
    """An executed exercise, without nbgrader's marks."""
    cell.source = _MARKS.sub("", cell.source).strip()
    return cell
