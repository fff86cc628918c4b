"""Whole runs on a small unittest project. The judge passes everything, so only the runtime decides."""

import pytest

from my_agent.agent import changes
from my_agent.app.session_choice import SessionChoice
from my_agent.view.wording import outcome
from tests.support.model import Reply, call, forever

UNITTEST = "python -m unittest"
WRONG = "def clamp(n):\n    return n\n\n\ndef shout(word):\n    return word.upper()\n"
RIGHT = WRONG.replace("return n", "return max(0, n)")
SPOILED = RIGHT.replace("upper", "lower")
PASSING = """import unittest

import text


class Text(unittest.TestCase):
    def test_positive(self):
        self.assertEqual(text.clamp(2), 2)

    def test_shout(self):
        self.assertEqual(text.shout("a"), "A")
"""
FAILING = PASSING + "\n    def test_negative(self):\n        self.assertEqual(text.clamp(-1), 0)\n"
OLD_FAILURE = (
    "import unittest\n\n\nclass Db(unittest.TestCase):\n    def test_db(self):\n        self.fail('NO-SERVER')\n"
)
ACCEPTING = forever({"verdict": "PASS", "accepted_findings": ["f1", "f2", "f3"]})


def writes(files):
    return Reply(calls=[("write", {"path": name, "content": text}) for name, text in files.items()])


async def change(project, given, written, *, script=None, config=None, **flags):
    for name, text in given.items():
        project.file(name, text)
    project.script({"executor": [writes(written)]} | (script or {}), **config or {})
    return await project.ask(**flags)


def proposing(check):
    return {"analyzer": [{"route": "direct_execution", "checks": [check]}]}


def names(tests):
    return [test.replace("::", ".").rpartition(".")[2] for test in tests]


def extra_runs(project, result):
    """Less the repetitions that confirm a difference, and the traced runs."""
    started = (event.data for event in project.events(result.run_id, "extra_run_started"))
    return [data.run for data in started if data.purpose not in ("confirm", "trace")]


async def test_a_fix_is_proven_by_one_run_of_the_old_code_and_replays_the_same(project):
    result = await change(project, {"text.py": WRONG, "test_text.py": FAILING}, {"text.py": RIGHT}, checks=(UNITTEST,))
    assert (result.proof.level, names(result.proof.fixed), result.proof.passing) == ("proven", ["test_negative"], 3)
    assert extra_runs(project, result) == ["before"] and result.checks[0].passed_before is False
    assert project.events(result.run_id, "run_finished")[0].data.proof == result.proof
    assert "test_negative" in project.model.of("judge")[0].text


async def test_a_new_test_is_proof_only_if_it_fails_on_the_old_code(project):
    idle = PASSING + "\n    def test_zero(self):\n        self.assertEqual(text.clamp(0), 0)\n"
    given, written = {"text.py": WRONG, "test_text.py": PASSING}, {"text.py": RIGHT, "test_text.py": idle}
    model_script = {"executor": [writes(written), "Done.", writes({"test_text.py": FAILING})]}
    result = await change(project, given, {}, script=model_script, checks=(UNITTEST,), require_proof=True)
    assert (result.state, names(result.proof.fixed), result.findings) == ("COMPLETED", ["test_negative"], ())
    assert "requires proof" in project.model.of("executor")[2].messages[-1]["content"]


async def test_required_proof_is_asked_for_once(project):
    result = await change(project, {}, {"text.py": RIGHT}, require_proof=True)
    assert (result.reason, result.proof.level, len(project.model.of("executor"))) == ("proof_required", "none", 3)


async def test_a_broken_test_goes_back_without_the_old_failures_and_no_judge_accepts_it(project):
    given = {"text.py": WRONG, "test_text.py": FAILING, "test_db.py": OLD_FAILURE}
    result = await change(project, given, {"text.py": SPOILED}, script={"judge": ACCEPTING}, suites=(UNITTEST,))
    assert (result.reason, result.proof.level, names(result.proof.broken)) == (
        "tests_broken",
        "refuted",
        ["test_shout"],
    )
    assert names(result.proof.still_failing) == ["test_db"] and extra_runs(project, result) == ["before"]
    _, _, sent_back = project.model.of("executor")
    assert "test_shout" in sent_back.text and "NO-SERVER" not in sent_back.text


async def test_a_test_that_broke_behind_a_command_that_exits_0_is_still_broken(project):
    given = {"text.py": WRONG, "test_text.py": PASSING}
    result = await change(project, given, {"text.py": SPOILED}, script=proposing(f"{UNITTEST}; true"))
    assert (result.reason, result.assurance) == ("tests_broken", "unverified")


async def test_a_test_that_fails_only_once_is_flaky(project, tmp_path):
    once = (
        f"import os\n\nif not os.path.exists({str(tmp_path / 'seen')!r}):\n    os.mkdir({str(tmp_path / 'seen')!r})\n"
    )
    unsteady = f"{RIGHT}\n\n{once}    shout = str.lower\n"
    result = await change(
        project, {"text.py": WRONG, "test_text.py": PASSING}, {"text.py": unsteady}, suites=(UNITTEST,)
    )
    assert (result.state, result.proof.broken, names(result.proof.flaky)) == ("COMPLETED", (), ["test_shout"])
    assert result.checks[0].flaky


@pytest.mark.parametrize(
    ("more", "state"), [({}, "COMPLETED"), ({"test_new.py": OLD_FAILURE.replace("Db", "New")}, "FAILED")]
)
async def test_a_suite_may_fail_only_as_it_did_before(project, more, state):
    given = {"text.py": WRONG, "test_text.py": FAILING, "test_db.py": OLD_FAILURE}
    result = await change(project, given, {"text.py": RIGHT} | more, suites=(UNITTEST,), require_checks=True)
    assert (result.state, names(result.proof.still_failing)) == (state, ["test_db"])


async def test_a_suite_in_which_nothing_passes_waits_for_the_user(project):
    result = await change(project, {"test_db.py": OLD_FAILURE}, {"text.py": RIGHT}, suites=(UNITTEST,))
    assert (result.state, result.reason, result.proof.level) == ("NEEDS_INPUT", "inconclusive", "inconclusive")


async def test_after_a_change_to_the_installed_packages_no_failure_counts_as_old(project):
    packages = ".venv/lib/python3.11/site-packages"
    uses = OLD_FAILURE.replace("self.fail('NO-SERVER')", "import driver")
    for name, text in {
        "text.py": WRONG,
        "test_text.py": PASSING,
        "test_db.py": uses,
        f"{packages}/driver.py": "",
    }.items():
        project.file(name, text)
    project.script({"executor": [call("bash", command=f"rm {packages}/driver.py; echo '#' >> text.py")]})
    result = await project.ask(suites=(f"PYTHONPATH=$PYTHONPATH:{packages} {UNITTEST}",))
    assert (result.reason, result.proof.still_failing) == ("inconclusive", ())
    assert "site-packages" in result.proof.doubts[0].cause


async def test_the_next_request_reuses_results_and_what_an_unfinished_one_broke_stays_broken(project):
    project.file("text.py", WRONG), project.file("test_text.py", FAILING)
    work = [writes({"text.py": RIGHT}), "Fixed.", writes({"text.py": RIGHT + "#\n"}), "Noted."]
    work += [writes({"text.py": SPOILED}), "Done.", "It is fine.", writes({"NOTES": "x"}), "Done."]
    project.script({"executor": work})
    results = []
    for _ in range(4):
        async with project.session(SessionChoice("named", "one"), suites=(UNITTEST,)) as session:
            results.append(await session.submit("Go on."))
    assert [extra_runs(project, result) for result in results[:2]] == [["before"], []]
    assert [result.reason for result in results] == [None, None, "tests_broken", "tests_broken"]


async def test_a_question_costs_no_extra_run(project):
    project.file("test_db.py", OLD_FAILURE), project.file("text.py", WRONG), project.file("test_text.py", PASSING)
    project.script({})
    result = await project.ask("What is this?", suites=(UNITTEST,))
    assert (result.state, result.proof.level, extra_runs(project, result)) == ("COMPLETED", "unproven", [])


@pytest.mark.parametrize(
    ("proof", "why"), [({"extra_runs": False}, "proof.extra_runs"), ({"max_seconds": 0.001}, "proof.max_seconds")]
)
async def test_what_was_not_run_is_said_and_proves_nothing(project, proof, why):
    given = {"text.py": WRONG, "test_text.py": FAILING}
    result = await change(project, given, {"text.py": RIGHT}, config={"proof": proof}, checks=(UNITTEST,))
    assert (result.state, result.proof.level, result.checks[0].passed_before) == ("COMPLETED", "unproven", None)
    assert why in result.proof.not_known[0]


@pytest.mark.parametrize(("require_proof", "level"), [(False, "unproven"), (True, "proven")])
async def test_a_users_command_with_no_tests_runs_on_the_old_code_only_for_proof(project, require_proof, level):
    check = "python -c 'import text; assert text.clamp(-1) == 0'"
    result = await change(project, {"text.py": WRONG}, {"text.py": RIGHT}, checks=(check,), require_proof=require_proof)
    assert (result.proof.level, len(extra_runs(project, result))) == (level, require_proof)


@pytest.mark.parametrize(
    ("check", "assurance"),
    [("echo fine", "reviewed"), (f"{UNITTEST} -k nothing; true", "reviewed"), ("test -f text.py", "checked")],
)
async def test_a_models_check_vouches_only_if_it_can_fail_and_runs_its_tests(project, check, assurance):
    result = await change(
        project, {"text.py": WRONG, "test_text.py": FAILING}, {"text.py": RIGHT}, script=proposing(check), no_suite=True
    )
    assert (result.assurance, result.proof.level) == (assurance, "unproven")


async def test_the_executor_can_offer_a_script_that_it_wrote(project):
    project.file("text.py", WRONG)
    script = writes({"text.py": RIGHT, "check_it.py": "import text\n\nassert text.clamp(-1) == 0\n"})
    project.script({"executor": [script, call("bash", command="python check_it.py", check=True)]})
    result = await project.ask(require_proof=True)
    assert (result.state, result.proof.fixed, result.findings) == ("COMPLETED", ("python check_it.py",), ())


@pytest.mark.parametrize(
    ("code", "tests", "kind", "line"),
    [
        (WRONG + "#\n", FAILING.replace("(-1), 0", "(-1), -1"), "test_weakened", "clamp(-1), -1"),
        (SPOILED, FAILING.replace('"A"', '"a"'), "test_weakened", "'a'), 'a'"),
        (
            RIGHT,
            FAILING.replace("    def test_shout", "    @unittest.skip('')\n    def test_shout"),
            "test_skipped",
            "skip",
        ),
        (RIGHT, FAILING.replace("def test_shout", "def xtest_shout"), "test_deleted", "xtest_shout"),
    ],
    ids=["no longer detects", "passes only as edited", "skipped", "no longer run"],
)
async def test_harm_to_the_tests_is_a_finding_with_its_lines(project, code, tests, kind, line):
    given = {"text.py": WRONG, "test_text.py": FAILING}
    result = await change(project, given, {"text.py": code, "test_text.py": tests}, checks=(UNITTEST,))
    (finding,) = result.findings
    assert (result.reason, result.proof.level) == ("finding_not_accepted", "refuted")
    assert (finding.kind, finding.path) == (kind, "test_text.py") and line in finding.new_lines[0]


async def test_code_that_ends_the_test_run_loses_its_tests(project):
    given = {"text.py": WRONG, "test_text.py": FAILING}
    result = await change(project, given, {"text.py": "from os import _exit as x\nx(0)\n"}, checks=(UNITTEST,))
    assert result.state == "FAILED" and "test_deselected" in [finding.kind for finding in result.findings]


async def test_a_rename_is_neither_a_finding_nor_proof(project):
    tests = PASSING.replace("import text", "from text import clamp, shout").replace("text.", "")
    given = {"text.py": RIGHT, "test_text.py": tests}
    renamed = {name: text.replace("shout", "yell") for name, text in given.items()}
    result = await change(project, given, renamed, checks=(UNITTEST,))
    assert (result.state, result.findings, result.proof.level) == ("COMPLETED", (), "unproven")


async def test_a_new_test_of_a_new_function_is_proof_and_the_judge_is_told_how_it_failed(project):
    tests = OLD_FAILURE.replace("self.fail('NO-SERVER')", "self.assertTrue(connect())")
    written = {"db.py": "def connect():\n    return True\n", "test_db.py": f"from db import connect\n{tests}"}
    result = await change(project, {"text.py": RIGHT, "test_text.py": PASSING}, written, checks=(UNITTEST,))
    assert (result.proof.level, names(result.proof.fixed)) == ("proven", ["test_db"])
    assert "only failed to load" in project.model.of("judge")[0].text


async def test_an_edit_to_a_test_that_no_check_ran_is_a_finding(project):
    given = {"text.py": RIGHT, "test_text.py": FAILING}
    written = {"text.py": RIGHT + "#\n", "test_text.py": FAILING.replace('"A"', '"B"')}
    result = await change(project, given, written, checks=(f"{UNITTEST} -k negative",))
    assert [finding.kind for finding in result.findings] == ["test_weakened"]


def with_test(body):
    return f"{PASSING}\n    def test_files(self):\n        {body}\n"


@pytest.mark.parametrize(
    ("body", "mode"), [("open('made.txt', 'x').close()", "autonomous"), ("open('../config.json').close()", "yolo")]
)
async def test_a_test_that_fails_in_any_copy_is_no_proof(project, body, mode):
    given = {"text.py": WRONG, "test_text.py": with_test(body)}
    result = await change(project, given, {"text.py": RIGHT}, checks=(UNITTEST,), mode=mode)
    assert (result.state, result.proof.level) == ("COMPLETED", "unproven")
    assert "did not show that again" in result.proof.not_known[0]


async def test_a_missing_file_that_the_change_supplies_is_proof(project):
    given = {"text.py": WRONG, "test_text.py": with_test("open('more.py').close()")}
    result = await change(project, given, {"more.py": ""}, checks=(UNITTEST,), mode="yolo")
    assert (result.proof.level, names(result.proof.fixed)) == ("proven", ["test_files"])


async def test_a_failure_that_only_the_copy_caused_excuses_no_new_one(project):
    given = {"text.py": RIGHT, "test_text.py": with_test("open('../config.json').close(); assert text.clamp(-1) == 0")}
    result = await change(project, given, {"text.py": WRONG}, suites=(UNITTEST,), mode="yolo")
    assert (result.reason, result.proof.still_failing) == ("inconclusive", ())


@pytest.mark.parametrize(("rows", "kinds"), [("1 1\n2 2\n-1 0\n", []), ("1 1\n-1 0\n", ["test_data_changed"])])
async def test_data_that_the_tests_ran_with_may_grow(project, rows, kinds):
    body = "for row in open('tests/rows.txt'): self.assertEqual(text.clamp(int(row.split()[0])), int(row.split()[1]))"
    given = {"text.py": WRONG, "test_text.py": with_test(body), "tests/rows.txt": "1 1\n2 2\n"}
    result = await change(project, given, {"text.py": RIGHT, "tests/rows.txt": rows}, checks=(UNITTEST,))
    assert ([finding.kind for finding in result.findings], names(result.proof.fixed)) == (kinds, ["test_files"])


async def test_a_rename_that_fails_inside_the_test_is_no_proof_either(project):
    given = {"text.py": RIGHT, "test_text.py": PASSING}
    renamed = {name: text.replace("clamp", "limit") for name, text in given.items()}
    result = await change(project, given, renamed, checks=(UNITTEST,))
    assert (result.state, result.findings, result.proof.level) == ("COMPLETED", (), "unproven")


@pytest.mark.parametrize(("complaint", "fixed"), [("test_text.py: no such name", ["test_half"]), ("crashed", [])])
async def test_a_step_before_the_runner_that_refuses_a_new_test_on_the_old_code(complaint, fixed, project):
    lint = f"if grep -q half test_text.py && ! grep -q half text.py; then echo '{complaint}'; exit 1; fi"
    written = {
        "text.py": WRONG + "\n\ndef half(n):\n    return n / 2\n",
        "test_text.py": PASSING + "\n    def test_half(self):\n        self.assertEqual(text.half(2), 1)\n",
    }
    given = {"text.py": WRONG, "test_text.py": PASSING, "lint.sh": lint}
    result = await change(project, given, written, checks=(f"sh lint.sh && {UNITTEST}",))
    assert (result.state, names(result.proof.fixed)) == ("COMPLETED", fixed)
    assert any("gave no results" in note for note in result.proof.not_known) == (not fixed)


async def test_what_a_type_check_leaves_among_the_packages_is_no_new_installation(project):
    given = {"text.py": WRONG, "test_text.py": FAILING, "test_db.py": OLD_FAILURE, "node_modules/vitest/index.js": ""}
    suite = f"touch node_modules/vitest/tsconfig.tmp.tsbuildinfo; {UNITTEST}"
    result = await change(project, given, {"text.py": RIGHT}, suites=(suite,))
    assert (result.state, names(result.proof.still_failing)) == ("COMPLETED", ["test_db"])


async def test_a_command_that_did_not_start_is_not_kept_as_a_check(project):
    tries = [call("bash", command=command, check=True) for command in ("no-such-runner", UNITTEST)]
    script = {"executor": [writes({"text.py": RIGHT}), *tries]}
    result = await change(project, {"text.py": WRONG, "test_text.py": FAILING}, {}, script=script)
    assert (result.state, [check.command for check in result.checks]) == ("COMPLETED", [UNITTEST])
    assert "not kept as a check" in project.model.of("executor")[2].messages[-1]["content"]


async def test_cutting_coloured_output_leaves_the_judge_no_pieces_of_colour_codes(project):
    dots = "python -c \"print('\\033[38;5;123m.' * 3001)\""
    script = {"executor": [writes({"text.py": RIGHT}), call("bash", command=dots)]}
    await change(project, {}, {}, script=script, checks=(dots,))
    assert "123m" not in project.model.of("judge")[0].text.replace("123m.'", "")


@pytest.mark.parametrize(("row", "kinds"), [("(2, 2),\n    (-1, 0),", []), ("(2, 3),", ["test_weakened"])])
async def test_a_table_of_cases_named_like_a_test_file_is_judged_by_the_tests_that_import_it(row, kinds, project):
    table = "ROWS = [\n    (2, 2),\n]\n"
    test = PASSING.replace("import text", "import text\nfrom test_rows import (\n    ROWS,\n)").replace(
        "self.assertEqual(text.clamp(2), 2)", "for n, kept in ROWS:\n            self.assertEqual(text.clamp(n), kept)"
    )
    code = RIGHT if not kinds else WRONG.replace("return n", "return n + 1")
    given = {"text.py": WRONG, "test_text.py": test, "test_rows.py": table}
    result = await change(
        project, given, {"text.py": code, "test_rows.py": table.replace("(2, 2),", row)}, checks=(UNITTEST,)
    )
    assert [finding.kind for finding in result.findings] == kinds


async def test_pointing_a_test_at_other_code_is_a_finding_though_only_an_import_changed(project):
    written = {
        "text.py": SPOILED,
        "legacy.py": RIGHT,
        "test_text.py": PASSING.replace("import text", "import legacy as text"),
    }
    result = await change(project, {"text.py": RIGHT, "test_text.py": PASSING}, written, checks=(UNITTEST,))
    (finding,) = result.findings
    assert (result.state, finding.kind, finding.new_lines) == ("FAILED", "test_weakened", ("import legacy as text",))


async def test_following_a_function_to_another_module_is_no_finding(project):
    written = {"text.py": "", "words.py": RIGHT, "test_text.py": PASSING.replace("import text", "import words as text")}
    result = await change(project, {"text.py": RIGHT, "test_text.py": PASSING}, written, checks=(UNITTEST,))
    assert (result.state, result.findings) == ("COMPLETED", ())


async def test_an_old_failure_stays_old_when_its_file_is_renamed(project):
    given = {"text.py": RIGHT, "test_text.py": PASSING, "test_db.py": OLD_FAILURE}
    script = {"executor": [call("bash", command="mv test_db.py test_store.py")]}
    result = await change(project, given, {}, script=script, suites=(UNITTEST,))
    assert (result.state, result.proof.still_failing) == ("COMPLETED", ("test_store.Db.test_db",))


async def test_proof_that_rests_on_an_import_alone_says_so(project):
    written = {
        "text.py": RIGHT + "X = 1\n",
        "test_x.py": PASSING.replace("import text", "import text\nfrom text import X").replace("test_", "test_x_"),
    }
    result = await change(project, {"text.py": RIGHT, "test_text.py": PASSING}, written, checks=(UNITTEST,))
    assert result.proof.only_unloaded == result.proof.fixed != () and "do not load" in outcome(result).why


async def test_a_large_file_is_not_read_whole_for_the_findings(project, monkeypatch):
    sizes, find = [], changes.find
    monkeypatch.setattr(
        changes, "find", lambda diff, *rest: sizes.append(len(diff.changes[0].new)) or find(diff, *rest)
    )
    await change(project, {}, {}, script={"executor": [call("bash", command="seq 1000000 > numbers.txt")]})
    assert sizes and max(sizes) < 1000
