"""A suite that is simulated in memory, for comparing runs without starting a process."""

import random
from dataclasses import dataclass, field

from my_agent.proof.compare.comparer import compare
from my_agent.proof.compare.excuses import Surroundings
from my_agent.proof.compare.failures import Examined, examine
from my_agent.proof.compare.four_runs import short_name
from my_agent.proof.compare.lab import Budget, Change, Check, Lab, Trial
from my_agent.proof.compare.outcome import CheckOutcome, Scenario
from my_agent.proof.runners.check_run import Options
from my_agent.proof.runners.results import Results
from my_agent.proof.split import Mix, Split
from my_agent.proof.versions import ChangedFile, Diff

SKIP = object()


@dataclass
class World:
    """What a test can see. It returns why it fails, `SKIP`, or nothing."""

    is_new: bool = False
    trial: Trial = None
    process: set = field(default_factory=set)
    """What earlier tests of this run left."""
    database: set = field(default_factory=set)
    """What outlasts a run."""
    runs: int = 0
    dice: random.Random = field(default_factory=lambda: random.Random(0))


@dataclass
class SimulatedSuite:
    """`steps` are runners joined by `&&`, each with its tests by id. An id's `{}` differs in every run."""

    steps: list[dict]
    stops_early: bool = False
    obeys: bool = True
    """Whether its runners can be narrowed, made to go on, and forgiven."""
    world: World = field(default_factory=World)
    trials: list = field(default_factory=list)

    async def run_on(self, trial, mix, seconds):
        world, options = self.world, trial.options if self.obeys else Options()
        world.is_new, world.trial, world.runs = "code.py" not in mix.revert, trial, world.runs + 1
        self.trials.append(trial)
        tests, files, causes, stopped = {}, {}, {}, False
        for step in self.steps:
            world.process, failed = set(), False
            for name, body in step.items():
                test = name.format(f"{world.runs}x")
                file = test.partition("::")[0]
                if (options.files and file not in options.files) or (
                    options.names and short_name(test) not in options.names
                ):
                    continue
                why = body(world)
                tests[test], files[test] = "skipped" if why is SKIP else "failed" if why else "passed", file
                if tests[test] == "failed":
                    causes[test], failed = why, True
                    if stopped := self.stops_early and not options.keep_going:
                        break
            if failed and not options.forgive:
                return CheckOutcome(1, "", Results(tests, files, causes, stopped_early=stopped, causes=causes))
        return CheckOutcome(0, "", Results(tests, files, causes, causes=causes))

    async def compared(self, root, seconds=100, surroundings=None, kept=None, **check):
        """The comparison for a change to `code.py` alone."""
        command = " && ".join("pytest" for _ in self.steps)
        split = Split(Diff([ChangedFile("code.py", b"old", b"new")], root), command)
        lab = Lab(
            Check(command, **{"is_suite": True} | check), Change(split, ["code.py"]), Budget(seconds), self.run_on
        )
        first = Trial(Scenario.IN_PLACE, Options(keep_going=lab.check.is_suite))
        d, surroundings = await self.run_on(first, Mix(frozenset(), {}), 0), surroundings or Surroundings()
        examined = await examine(lab, surroundings, d) if d.exit_code else Examined(d)
        return await compare(lab, surroundings, examined, kept)


def level(comparison):
    if comparison.broken or comparison.failing:
        return "refuted"
    return "inconclusive" if comparison.doubts or comparison.findings else "proven" if comparison.fixed else "unproven"
