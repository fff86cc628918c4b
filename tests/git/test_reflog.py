"""Others' commits are not the run's changes, and the run's own are, however git carries them about."""

import pytest

# `main` is ahead of `topic` in line 9 of `shared`, and in three other files. Both have changed `clash`, if it is there.
START = """
git init -qb main; seq 9 > shared; touch old mine {clash}; git add .; git commit -qm first; git branch topic
sed -i 9s/.*/theirs/ shared; echo theirs | tee new {clash}; git rm -q old; git add .; git commit -qm theirs
git checkout -q topic; echo topic | tee note {clash}; git add .; git commit -qm topic
"""
EDIT = "sed -i 1s/.*/run/ shared; echo run > mine"
COMMIT = f"{EDIT}; git commit -qam run"
CONTINUE = "git add .; GIT_EDITOR=true git rebase --continue"


@pytest.fixture(autouse=True, params=["files", "reftable"])
def ref_format(request, bench):
    if request.param == "reftable" and "--ref-format" not in bench.sh("git init -h || true"):
        pytest.skip("this git has no reftable")
    bench.sh(f"git config --global init.defaultRefFormat {request.param}")


async def work(bench, *scripts, clash="", before="", root=""):
    bench.sh(START.format(clash=clash) + before)
    snapshots = bench.snapshots(root=bench.root / root)
    segments = [await bench.segment(snapshots, script) for script in scripts]
    return snapshots, segments, [change.path for change in await snapshots.changes(segments)]


@pytest.mark.parametrize(
    "script",
    [
        "git rebase main",
        "git merge --no-edit main",
        "git merge --no-commit main",
        "git merge --squash main",
        "git merge --squash main; git commit -qm together",
        "git switch main",
        "git pull --rebase . main",
        "git reset --hard main",
    ],
)
async def test_others_commits_are_no_change_and_undo_leaves_them(bench, script):
    snapshots, segments, changed = await work(bench, script)
    done = await snapshots.undo(segments)
    assert (changed, done.restored, done.kept, done.by_git) == ([], [], [], True)
    assert "new" in [change.path for change in await snapshots.changes(segments, raw=True)]


@pytest.mark.parametrize(
    "scripts",
    [
        [f"git rebase main; {EDIT}"],
        [EDIT, "git rebase --autostash main"],
        [COMMIT, "git rebase main"],
        [f"{COMMIT}; git merge --no-edit main"],
        [f"{COMMIT}; git rebase main; git switch main", "git merge topic"],
        ["git merge --no-commit main", COMMIT],
        [f"git merge --no-commit main; {COMMIT}"],
        ["git merge --squash main", COMMIT],
        [f"git merge --squash main; {COMMIT}"],
    ],
)
async def test_the_runs_own_work_still_counts_and_is_undone_on_top_of_theirs(bench, scripts):
    snapshots, segments, changed = await work(bench, *scripts)
    diff = await snapshots.diff(await snapshots.changes(segments))
    assert changed == ["mine", "shared"] and "+run" in diff and "theirs" not in diff
    assert (await snapshots.undo(segments)).restored == changed
    assert bench.sh("git diff --name-only :/theirs").split() == ["note"]


@pytest.mark.parametrize("merge", ["git merge --squash side", "git merge --squash side; git commit -qm together"])
async def test_squashing_in_the_runs_own_branch_does_not_make_it_anothers(bench, merge):
    scripts = [f"git switch -qc side; {COMMIT}; git switch -q topic", merge]
    assert (await work(bench, *scripts))[2] == ["mine", "shared"]


async def test_a_squashed_branch_may_end_in_a_merge(bench):
    before = "git switch -qc side main^; echo 1 > side; git add .; git commit -qm side; git merge -q --no-edit main"
    assert (await work(bench, "git merge --squash side", before=f"{before}; git switch -q topic"))[2] == []


async def test_going_back_in_history_is_the_runs_own_doing(bench):
    assert (await work(bench, "git reset --hard HEAD^"))[2] == ["note"]


@pytest.mark.parametrize(("start", "end"), [("git merge main", "git commit -qam both"), ("git rebase main", CONTINUE)])
async def test_a_settled_conflict_is_the_only_change_and_undo_keeps_it(bench, start, end):
    snapshots, segments, changed = await work(bench, f"! {start}", "echo both > clash", end, clash="clash")
    assert changed == ["clash"] and (await snapshots.undo(segments)).reasons == {"clash": "merged"}


@pytest.mark.parametrize("verb", ["merge", "rebase"])
async def test_what_was_given_up_leaves_no_change(bench, verb):
    assert (await work(bench, f"! git {verb} main", f"git {verb} --abort", clash="clash"))[2] == []


@pytest.mark.parametrize("line", [1, 9])
async def test_uncommitted_work_that_a_checkout_wiped_comes_back(bench, line):
    snapshots, segments, _ = await work(bench, "git checkout -f main", before=f"sed -i {line}s/.*/unsaved/ shared")
    assert (await snapshots.undo(segments)).restored == ["shared"] and "unsaved" in bench.sh("cat shared")


@pytest.mark.parametrize(
    ("before", "root", "script"),
    [
        ("git config core.autocrlf true; rm shared; git checkout .", "", "git switch main"),
        ("git worktree add -q --detach ../tree", "../tree", "cd ../tree; git switch main"),
        ("mkdir api; mv .git $(git ls-files) api", "", "git -C api switch main"),
        ("mkdir p; git mv note p; git commit -qm a; echo 2 > p/note; git commit -qam b", "p", "git checkout HEAD^"),
    ],
    ids=["CRLF", "worktree", "nested repository", "package"],
)
async def test_it_holds_wherever_the_repository_lies(bench, before, root, script):
    _, (segment,), changed = await work(bench, script, before=before, root=(bench.root / root).resolve())
    assert segment.before != segment.after and changed == []
