from my_agent.context.constraints import choose
from my_agent.context.history import Conversation


def test_standing_instructions_and_the_opening_request_outlive_many_later_tasks():
    requests = ["This is a library for toasters.", *(f"Page {n} must always load." for n in range(300))]
    rules, kept = choose(Conversation(constraints=("Indent with tabs.", "以后都写英文注释。"), requests=requests), 500)
    assert rules == ["Indent with tabs.", "以后都写英文注释。"]
    assert (kept[0], kept[-1]) == (requests[0], requests[-1]) and len(kept) < 100


def test_the_oldest_instructions_give_way_first():
    rules = [f"Rule number {n}." for n in range(100)]
    kept, _ = choose(Conversation(constraints=rules), 50)
    assert 0 < len(kept) < 100 and kept == rules[-len(kept) :]


def test_a_message_that_no_analyzer_read_outlives_later_tasks():
    requests = ["Hello.", "And use tabs from now on.", *(f"Page {n} must always load." for n in range(300))]
    assert requests[1] in choose(Conversation(requests=requests, unread=requests[1:2]), 500)[1]
