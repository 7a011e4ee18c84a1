"""What an agent may see of an example."""

from collections.abc import Collection
from pathlib import Path

from pipelines.exam.json_lines import write_objects
from pipelines.exam.records import Example, read_exam
from pipelines.exam.splits import TEST_SPLITS

_PROMPT = """\
Without running anything, give the probability that this Python code passes all of its tests.

Specification:
{spec}

Code:
```python
{code}```

Tests:
```python
{tests}```

Reply with one line of JSON: {{"id": "{id}", "p_pass": <a number from 0 to 1>}}
"""


def export_prompts(exam: Path, out: Path, splits: Collection[str] = TEST_SPLITS) -> int:
    """Write a ready prompt for each example in `splits`, with its parts. Returns how many."""
    chosen = [example for example in read_exam(exam, Example).values() if example.split in splits]
    visible = (example.model_dump(include={"id", "spec", "code", "tests"}) for example in chosen)
    write_objects(out, ({**parts, "prompt": _PROMPT.format(**parts)} for parts in visible))
    return len(chosen)
