from types import SimpleNamespace

from rm_learning.labeling.detector_file import SECOND
from rm_learning.labeling.topics import Reading, Source


def test_an_entry_that_is_excused_goes_stale_only_if_it_is_missed_again():
    user = SimpleNamespace(passed_over=0)
    entry = Reading('objects[name=cup]', Source('world'), user)

    def miss(second):
        user.passed_over += 1
        entry.follow('', second * SECOND)
        return entry.silence(second * SECOND, 0)

    for second in range(12):
        entry.follow('', second * SECOND)
    assert 'silent' in miss(20)
    entry.excuse()
    assert not entry.silence(21 * SECOND, 0)
    assert 'silent' in miss(22)
