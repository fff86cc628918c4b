import os


async def test_a_run_clears_away_the_copies_that_any_workspace_left_a_day_ago(project):
    old, recent = (project.settings().data_dir / "snapshots" / name / "stand-in-0" for name in ("one", "other"))
    for folder in (old, recent):
        (folder / "copy").mkdir(parents=True)
    os.utime(old, (0, 0))
    project.script({"executor": ["Hello."]})
    async with project.session() as session:
        await session.submit("Greet me.")
    assert recent.exists() and not old.exists()
