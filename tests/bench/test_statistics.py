import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.bench.simulation import Design, measure, rates
from planloop.bench.reports import statistics


def each_apart(values):
    return list(map(str, range(len(values))))


@pytest.mark.parametrize("design", [Design(50, 4), Design(30, 2, instances=4)], ids=str)
def test_intervals_cover_and_equal_arms_are_seldom_told_apart(design):
    found = measure(design, 2000)
    assert all(0.93 <= found[name] <= 0.97 for name in ("success", "difference", "saving")), found
    assert max(found["two equal"], found["four equal"]) <= 0.06


def test_a_difference_of_the_size_called_detectable_is_found_four_times_in_five():
    random, design = np.random.default_rng(0), Design(100, 3)
    gaps = [np.subtract(*rates(random, design, 0.5, [0.68, 0])) for _ in range(1000)]
    found = [statistics.difference(gap, each_apart(gap)) for gap in gaps]
    told = np.mean([statistics.detectable(one, 1) for one in found])
    assert told == pytest.approx(np.mean(gaps), rel=0.1)
    assert 0.72 < np.mean([one.p < 0.05 for one in found]) < 0.88


def test_a_difference_is_the_paired_t_test():
    a, b = rates(np.random.default_rng(1), Design(40, 3), 0.5, [0.8, 0])
    ours, theirs = statistics.difference(a - b, each_apart(a)), stats.ttest_rel(a, b)
    assert (ours.p, ours.low, ours.high) == pytest.approx(
        (theirs.pvalue, *theirs.confidence_interval())
    )


def test_few_tasks_show_little_however_they_agree():
    five = statistics.difference([1] * 5, "abcde")
    assert (five.value, five.p, five.low) == (1, 0.0625, 0)
    assert statistics.difference([1] * 6, "abcdef").p == 0.03125
    alike = statistics.difference([0] * 30, each_apart(range(30)))
    assert (alike.p, alike.high, alike.low) == pytest.approx((1, 0.095, -0.095), abs=0.001)
    one = statistics.difference([1] + [0] * 19, each_apart(range(20)))
    assert (one.low, one.high) == pytest.approx((-0.096, 0.182), abs=0.001)
    perfect = statistics.success([1] * 20, each_apart(range(20)), runs=200)
    assert (perfect.low, perfect.high) == pytest.approx((0.839, 1), abs=0.001)


def test_holm():
    assert statistics.holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_pass_k_uses_the_tasks_with_enough_runs():
    assert statistics.pass_k([(2, 3), (3, 3), (0, 2)]) == pytest.approx([5 / 9, 4 / 9, 1 / 2])


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 12)), min_size=1))
def test_an_interval_holds_its_estimate_and_agrees_with_its_p(tasks):
    a, b, clusters = np.array(tasks).T / 3
    clusters = list(map(str, clusters))
    gap, alone = statistics.difference(a - b, clusters), statistics.success(a, clusters, len(a) * 3)
    assert -1 <= gap.low <= gap.value <= gap.high <= 1
    assert 0 <= alone.low <= alone.value <= alone.high <= 1
    assert (gap.p < 0.05) == (gap.low > 0 or gap.high < 0)
