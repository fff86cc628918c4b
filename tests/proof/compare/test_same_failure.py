"""A step that fails after the tests, on both sides."""

import pytest

from my_agent.context.fitting import clip
from my_agent.proof.compare.same_failure import ends_the_same


@pytest.mark.parametrize("errors", [2, 200])
def test_neither_a_new_passing_test_nor_a_cut_makes_it_another_failure(errors):
    lint = f"{'too long':>300} here\n" * errors
    old = clip(f"✔ adds\n{lint}", 2000)
    new = f"✔ adds (12ms)\n✔ takes 2 away (3ms)\n{lint}"
    assert ends_the_same(clip(new, 2000), old, ["adds", "takes 2 away"])
    assert not ends_the_same(clip(new, 2000), old, ["adds"])
    assert not ends_the_same(clip(f"{new}adds: unused\n", 2000), old, ["adds", "takes 2 away"])
