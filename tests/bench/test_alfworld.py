"""ALFWorld's own games, where ALFWORLD_GAMES names a folder of them."""

import os

import pytest

from planloop.bench import Arm, compare, load_suite

pytest.importorskip("alfworld")


def test_a_folder_with_no_games_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"no game\.tw-pddl"):
        load_suite(f"alfworld:{tmp_path}")


@pytest.mark.skipif("ALFWORLD_GAMES" not in os.environ, reason="it needs the games")
def test_every_game_starts_and_none_is_won_by_saying_so(tmp_path):
    suite, openings = load_suite(f"alfworld:{os.environ['ALFWORLD_GAMES']}"), []

    def model(messages):
        openings.append(messages[-1].content)
        return "I have won."

    summary = compare(suite, [Arm("idle", model=model)], folder=tmp_path)
    assert summary["arms"]["idle"]["failed"] == len(suite.tasks) == len(openings)
    assert all("Your task is to:" in text for text in openings)
