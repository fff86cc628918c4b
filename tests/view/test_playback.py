from dataclasses import replace

from my_agent.models import events as ev
from my_agent.view.playback import LONGEST_PAUSE, SHORTEST_PAUSE, Playback
from tests.support.event_log import EventLog


def planned_run():
    story = EventLog()
    story.add(ev.ModelCalled(role="planner"))
    story.plan("a")
    story.call("bash", {"command": "false"}, status="error")
    story.add(ev.ReviewFinished(verdict="PASS"))
    story.finish()
    return story.events


def last_shown(playback):
    return playback.events[playback.position - 1].type


def test_steps_pass_over_what_shows_nothing_and_go_back():
    playback = Playback(planned_run())
    playback.step(1)
    playback.step(1)
    assert (last_shown(playback), len(playback.transcript.items)) == ("plan_created", 2)
    playback.step(-1)
    assert (last_shown(playback), len(playback.transcript.items)) == ("run_started", 1)


def test_jumps_find_the_next_landmark_round_the_end():
    playback = Playback(planned_run())
    found = [playback.jump(landmark) and last_shown(playback) for landmark in ("verdict", "plan", "failure")]
    assert found == ["review_finished", "plan_created", "tool_finished"]
    assert not Playback(EventLog().events).jump("failure")


def test_pauses_are_bounded_and_survive_a_damaged_time():
    first, second, *_ = planned_run()
    for following, pause in (second, LONGEST_PAUSE), (replace(second, time="?"), SHORTEST_PAUSE):
        playback = Playback([first, following])
        playback.seek(1)
        assert playback.pause() == pause
