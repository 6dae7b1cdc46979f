import random

import pytest

from dgxlens.records.replay import Rate
from dgxlens.replay.judging import by_luck, odds_of, tries_needed


def rate(seen, of):
    return Rate(seen=seen, of=of, among="replies")


def test_the_chance_is_what_a_simulation_gives():
    """Among faults of every rate that showed in 2 of 5, how many then hide for 3 tries?"""
    dice, hidden = random.Random(1), []
    for _ in range(40_000):
        true_rate = dice.random()
        shown = [dice.random() < true_rate for _ in range(8)]
        if sum(shown[:5]) == 2:
            hidden.append(not any(shown[5:]))
    assert by_luck(rate(2, 5), 3) == pytest.approx(sum(hidden) / len(hidden), abs=0.02)


@pytest.mark.parametrize(
    ("seen", "of", "needed"), [(5, 5, 2), (1, 1, 5), (10, 100, 31), (1, 100, 349)]
)
def test_a_rarer_fault_takes_more_tries(seen, of, needed):
    assert tries_needed(rate(seen, of)) == needed
    assert "no proof" in odds_of(rate(seen, of), needed - 1).summary
    assert "no proof" not in odds_of(rate(seen, of), needed).summary
