from tests.gui.walking.killing import walk_until_killed
from tests.gui.walking.walk import Walk


def test_a_short_random_walk(qapp, tmp_path):
    """The benchmark `walk` goes on for 20,000 actions, and watches the memory."""
    with Walk(0, tmp_path / "files") as walk:
        number = 0
        while number < 250 or not (walk.screens_compared and walk.ledger.made):
            walk.step()
            if (number := number + 1) % 10 == 0:
                walk.check_fully()
            assert number < 2000
        walk.restart()
        walk.check_fully()
    assert walk.windows_freed > 0


def test_all_that_a_walk_made_outlasts_a_kill(window, tmp_path):
    ledger = walk_until_killed(2, tmp_path, 40)
    assert ledger.owed
    ledger.check(window)
