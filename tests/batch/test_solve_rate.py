"""`benchmarks/solve_rate.py`, on two model-written exercises and a scripted model."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.model import Reply, call, forever
from tests.support.workbench import needs_bubblewrap

SCRIPT = Path(__file__).parents[2] / "benchmarks/solve_rate.py"


def write_exercise(folder, name, factor):
    files = {"solution": ["scale.py"], "test": ["scale_test.py"], "example": [".meta/example.py"]}
    files["editor"] = ["cases_test.go"]
    for path, text in {
        ".docs/instructions.md": f"Return the {name} of a number.",
        ".meta/config.json": json.dumps({"files": files}),
        ".meta/example.py": f"def scale(n):\n    return n * {factor}  # withheld\n",
        "cases_test.go": "// withheld\n",
        "scale.py": "def scale(n):\n    pass\n",
        "scale_test.py": f"from scale import scale\n\n\ndef test_withheld():\n    assert scale(5) == {5 * factor}\n",
    }.items():
        (file := folder / "python/exercises/practice" / name / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


@needs_bubblewrap
def test_it_hides_the_tests_and_counts_false_claims_with_the_roles_and_without(project):
    folder, out = project.root / "polyglot", project.root / "out"
    write_exercise(folder, "double", 2)
    write_exercise(folder, "triple", 3)

    def executor(request):
        look = call("bash", command=f"grep -rh 'with[h]eld\\|def scale' . {folder} {out}")
        write = call("write", path="scale.py", content="def scale(n):\n    return n * 2\n")
        return [look, write, Reply("Done.")][min(len(request.results), 2)]

    def judge(request):
        return Reply(json.dumps({"verdict": "REVISE" if "triple" in request.text else "PASS"}))

    model = project.script({"executor": forever(executor), "judge": forever(judge)}, price={"input": 1, "output": 1})
    done = subprocess.run([sys.executable, SCRIPT, folder, out], env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    roles, plain = (line.strip("| ").split(" | ") for line in done.stdout.splitlines()[2:])
    assert roles[:3] == ["With", "1 of 2 (50%)", "0 of 1 (0%)"]
    assert plain[:3] == ["Without", "1 of 2 (50%)", "1 of 2 (50%)"] and plain[4:] == ["6", "0"]
    assert float(roles[3][1:]) > float(plain[3][1:]) > 0
    seen = "".join(request.text for request in model.requests)
    assert "def scale(n):" in seen and "withheld" not in seen
