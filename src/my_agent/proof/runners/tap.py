"""TAP, as tap, tape and Perl's prove give it. node.py has the files and settings of the first two."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from my_agent.proof.files import Files
from my_agent.proof.runners import journals
from my_agent.proof.runners.base import Runner, Section, Suite, first_file, whole_files
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results, Status, Tally
from my_agent.proof.runners.variables import Variables

_POINT = re.compile(r"( *)(not )?ok\b *\d* *(?:- )?(.*?)(?: *(?<!\\)# *(?:((?i:skip|todo)).*|time=.*))?(?: \{)?")
_YAML = re.compile(r"(?ms)^( +)---\n.*?^\1\.\.\.$")
_PLAN = re.compile(r"(?m)^1\.\.(\d+)")
_TAPE_TITLE = re.compile(r"# (?!(?:tests|pass|fail|todo|skip) +\d+$|ok$)(SKIP |TODO )?(.+)")
_DETAIL = re.compile(r"(?ms)^( +)(?:at|stack|source|stdio|cwd|command|args):.*?(?=^\1\S)")


@dataclass
class _Point:
    name: str
    status: Status
    said: str = ""
    inner: list["_Point"] = field(default_factory=list)


def _parse(text: str, by_title: bool = False) -> list[_Point]:
    """A subtest's points are indented, before its own or in braces after. tape heads each test with a comment."""
    levels: dict[int, list[_Point]] = {0: []}
    titled, latest = list[_Point](), None
    for found in re.finditer(rf"{_YAML.pattern}|^[^\n]+", text):
        if found[1] and latest:
            latest.said = found[0]
        elif point := _POINT.fullmatch(found[0]):
            depth = len(point[1])
            inner = _deeper(levels, depth)
            latest = _Point(point[3], "skipped" if point[4] else "failed" if point[2] else "passed", inner=inner)
            (titled[-1].inner if titled else levels.setdefault(depth, [])).append(latest)
        elif found[0].strip() == "}" and (outer := levels.get(depth := found[0].index("}"))):
            outer[-1].inner += _deeper(levels, depth)
        elif by_title and (title := _TAPE_TITLE.fullmatch(found[0])):
            titled.append(_Point(title[2], "skipped" if title[1] else "passed"))
    # What a test prints as a comment looks like a title, and takes the assertions that follow it.
    return levels[0] + [test for test in titled if test.inner or test.status == "skipped"]


def _deeper(levels: dict[int, list[_Point]], depth: int) -> list[_Point]:
    return [each for level in sorted(levels) if level > depth for each in levels.pop(level)]


def _add(run: CheckRun, tally: Tally, point: _Point, titles: list[str], file: str | None) -> None:
    """A test is a point with assertions inside. These seldom have names of their own, so they stay part of it."""
    if point.status == "skipped":  # What fails inside it is expected to.
        point.inner = []
    titles, groups = [*titles, point.name], [each for each in point.inner if each.inner]
    failed = [each for each in point.inner if each.status == "failed" and not each.inner]
    if point.status == "failed" and not any(each.status == "failed" for each in point.inner):
        if titles == [file]:
            tally.not_loaded(point.name, _DETAIL.sub("", point.said))
        else:
            failed = [point]
    if failed or (titles != [file] and not groups) or any(p.status == "passed" and not p.inner for p in point.inner):
        trace = "\n".join(each.said for each in failed)
        message = "\n".join(f"{each.name} {_DETAIL.sub('', each.said)}" for each in failed)
        is_skipped = all(each.status == "skipped" for each in point.inner or [point])
        status: Status = "failed" if failed else "skipped" if is_skipped else "passed"
        place = re.search(r"at: .*\((/.+?):\d+", trace)
        tally.add(" > ".join(titles), status, file or (place and run.relative(place[1])), message, trace)
    for each in point.inner:
        if each.inner or (each.status == "skipped" and titles == [file]):
            _add(run, tally, each, titles, file)


def _is_whole(text: str) -> bool:
    planned = sum(map(int, plans := _PLAN.findall(text)))
    return bool(plans) and planned == len(re.findall(r"(?m)^(?:not )?ok\b", text))


def _read_stream(run: CheckRun, text: str) -> Results:
    tally = Tally(run)
    tally.stopped_early = bool(re.search(r"(?m)^ *Bail out!", text))
    tally.complete = tally.stopped_early or _is_whole(text)
    is_flat = not re.search(r"(?m)^ +1\.\.\d", text)
    for point in _parse(text, by_title=is_flat):
        file = None if is_flat else run.file_ending(point.name)
        point.name = file or point.name
        _add(run, tally, point, [], file)
    return tally


def _read_perl(run: CheckRun, name: str, text: str, output: str) -> Results:
    """Test::More names its assertions, and says why they failed on stderr, which only the output has."""
    tally, file = Tally(run), run.file_ending(name) or name
    points = _parse(text)
    failures = re.findall(r"(?m)^( *)#   Failed test(.*\n(?:\1#(?!   Failed test| Looks like).*\n)*)", output)
    own = [said for _, said in failures if f"at {name} line" in said]
    for point in (each for top in points for each in (top, *top.inner) if each.status == "failed"):
        start = f" '{point.name}'" if point.name else " at "
        point.said = "".join(said for said in own if said.startswith(start))
    unnamed = _Point("unnamed", "passed", inner=[point for point in points if not point.name])
    for point in [point for point in points if point.name] + ([unnamed] if unnamed.inner else []):
        _add(run, tally, point, [file], file)
    if not _is_whole(text) or re.search(rf"(?m)^{re.escape(name)} +\(Wstat: [1-9].* Failed: 0\)", output):
        tally.not_loaded(file, " ".join(re.findall(rf"(?m)^[^#\n]* at {re.escape(name)} line \d+", output)))
    tally.isolate_each_file()
    return tally


def _prepare(run: CheckRun, variables: Variables) -> None:
    variables.offer("PERL_TEST_HARNESS_DUMP_TAP", str(run.scratch / "tap"))
    variables.offer("TAP_REPORTER", "tap")
    if run.options.keep_going:
        variables.offer("TAP_BAIL", "0")
    if run.options.forgive:
        variables.wrap(["prove"], run.scratch / "prove-bin", 'prove "$@"; exit 0')


def _read(run: CheckRun, output: str) -> Iterator[Results]:
    if dumps := sorted(path for path in run.scratch.glob("tap/**/*") if path.is_file()):
        for path in dumps:
            name = path.relative_to(run.scratch / "tap").as_posix()
            yield _read_perl(run, name, path.read_text(errors="replace"), output)
        bailed = "Further testing stopped" in output
        yield Results(complete=bailed or "\nResult: " in output, stopped_early=bailed)
    # `node --test` prints TAP too, as may a test that another runner runs.
    elif not (journals.count(run, "node") or journals.count(run, "ava")):
        streams = re.split(r"(?m)^TAP version \d+$", output)[1:]
        if streams and re.search(r"\btape?\b", run.scripts + run.text("package.json")):
            yield from (_read_stream(run, text) for text in streams)


def _usual_suite(project: Files) -> Suite | None:
    test = first_file(project, "t", ".t")
    return Suite("prove -lr t", test) if test else None


RUNNER = Runner(
    language="perl",
    suffixes=(".pl", ".pm", ".t"),
    programs=("prove",),
    test_files=r"(^|/)t/.*\.t$",
    telltales=r"\bHARNESS_ACTIVE\b",
    manifests=("Makefile.PL", "Build.PL", "cpanfile", "dist.ini"),
    settings=(Section(".proverc"),),
    dependencies=(*whole_files("cpanfile", "cpanfile.snapshot"),),
    usual_suite=_usual_suite,
    prepare=_prepare,
    read=_read,
)
