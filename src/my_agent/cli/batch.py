"""`my-agent batch`."""

import math
from argparse import Namespace
from pathlib import Path

from my_agent.batch.runner import run_batch
from my_agent.cli.options import settings_for_work
from my_agent.i18n import msg
from my_agent.models.errors import UsageError


def batch(args: Namespace) -> int:
    if args.max_cost is not None and not 0 < args.max_cost < math.inf:
        raise UsageError(msg("--max-cost must be a number greater than 0."))
    # The flag caps the whole batch, where `max_cost` in the configuration caps each task.
    settings = settings_for_work(Namespace(**vars(args) | {"max_cost": None}))
    tasks, out = Path(args.tasks).expanduser(), Path(args.out).expanduser()
    return run_batch(settings, tasks, out, args.jobs, args.scheduler, args.max_cost)
