from tests.gui.walking import Walk, walk_until_killed


def test_a_short_random_walk(qapp, tmp_path):
    """The benchmark `walk` goes on for 20,000 actions, and watches the memory."""
    with Walk(0, tmp_path) as walk:
        for number in range(1, 401):
            walk.step()
            if number % 10 == 0:
                walk.check_fully()
    assert walk.counts["screens compared"] > 0 and walk.ledger.made > 0


def test_all_that_a_walk_made_outlasts_a_kill(window, tmp_path):
    ledger = walk_until_killed(2, tmp_path, 60)
    assert ledger.owed
    ledger.check(window)
