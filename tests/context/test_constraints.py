from my_agent.context.constraints import choose


def test_standing_instructions_and_the_opening_request_outlive_many_later_tasks():
    requests = ["This is a library for toasters.", *(f"Page {n} must always load." for n in range(300))]
    rules, kept = choose(["Indent with tabs.", "以后都写英文注释。"], requests, 500)
    assert rules == ["Indent with tabs.", "以后都写英文注释。"]
    assert (kept[0], kept[-1]) == (requests[0], requests[-1]) and len(kept) < 100


def test_the_oldest_instructions_give_way_first():
    rules = [f"Rule number {n}." for n in range(100)]
    kept, _ = choose(rules, [], 50)
    assert 0 < len(kept) < 100 and kept == rules[-len(kept) :]
