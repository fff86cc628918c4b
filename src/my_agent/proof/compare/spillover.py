"""Which untouched test files may owe their results to the changed tests, and so belong in B and C."""

from my_agent.proof.runners.results import Results
from my_agent.proof.split import Split
from my_agent.proof.test_code import DEFINES_A_TEST
from my_agent.proof.test_paths import language


def affected_files(split: Split, a: Results, d: Results) -> set[str] | None:
    """Those in one process with a touched file, or None if any may be. Only test files were touched.

    No reading of a test shows what it leaves behind, since any call may change what later tests see.
    """
    affected = set[str]()
    for side, run in ((split.diff.old, a), (split.diff.new, d)):
        group_of = {path: group for group in run.apart for path in group}
        shared = {*run.files.values(), *run.unloaded}.difference(group_of)
        shared_languages = set(map(language, shared))
        for path in filter(side.has, split.tests):
            if path not in group_of and language(path) in shared_languages:  # Loaded, even if none of its tests ran.
                return None
            group = group_of.get(path, frozenset())
            if len(group) < 2 and not DEFINES_A_TEST.search(side.text(path)):  # Every process may load it.
                return None
            affected |= group
    return affected - split.tests
