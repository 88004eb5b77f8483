"""Routes, guesses and probes, on worlds taught by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rm_learning
from rm_learning.compiled import random_stream
from rm_learning.machine import EMPTY, Edge, Guard, RewardMachine, as_label
from rm_learning.policies.exploration import distinguish, seek
from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.navigator import Navigator
from rm_learning.policies.exploration.probes import Frontier, Visits
from rm_learning.policies.exploration.schedule import SHARES, Schedule
from rm_learning.policies.model.reversal import Reversal
from rm_learning.policies.model.world_model import WorldModel
from rm_learning.policies.planning.planner import Planner

LEFT, RIGHT = 0, 1


def machine_of(*edges):
    parsed = [Edge(u, Guard.parse(guard), *rest) for u, guard, *rest in edges]
    return RewardMachine(1 + max((edge.target for edge in parsed), default=0), parsed)


class Ring:
    """Places in a circle, each labelled by its character of `marks`, all known to the model."""

    def __init__(self, marks, machine=None, untried=()):
        self.marks, self.machine = marks, machine or RewardMachine()
        planner = Planner(WorldModel(2), 0.9)
        planner.adopt(self.machine)
        self.model, self.navigator = planner.model, Navigator(planner, random_stream(0))
        for place in range(len(marks)):
            self.model.number(place)
        for place in range(len(marks)):
            for action in {LEFT, RIGHT} - {a for p, a in untried if p == place}:
                planner.record(place, action, *self.move(place, action), False)
        self.navigator.survey()

    def move(self, place, action):
        target = (place + 2 * action - 1) % len(self.marks)
        return target, self.event(self.marks[target].strip('.'))

    def event(self, name):
        return self.model.events[as_label(name)]

    def walk(self, probe):
        """The marks passed until the probe is over."""
        navigator, passed = self.navigator, ''
        while (action := probe.take_step(navigator)) is not None:
            source = navigator.observation
            navigator.observation, event = self.move(source, action)
            navigator.planner.record(source, action, navigator.observation, event, False)
            label = self.model.events.items_seen[event]
            navigator.state = self.machine.outcome(navigator.state, label).target
            probe.observe(event)
            passed += self.marks[navigator.observation]
        return passed


@settings(max_examples=30)
@given(st.integers(1, 39))
def test_a_route_is_a_shortest_one(place):
    ring = Ring('.' * place + 'a' + '.' * (39 - place))
    assert len(ring.walk(Visits(99, [[[ring.event('a')]]]))) == min(place, 40 - place)


@pytest.mark.parametrize(
    'hazard', [(0, 'x', 0, 0, True), (0, 'x', 0, -1), (0, 'x', 1)], ids=['end', 'cost', 'dead']
)
def test_a_route_goes_the_long_way_round_a_hazard(hazard):
    ring = Ring('.xa......', machine_of(hazard, (0, 'a', 0, 1)))
    assert ring.walk(Visits(99, [[[ring.event('a')]]])) == '......a'


def test_after_a_slip_on_a_long_route_the_agent_steps_back_onto_it():
    ring = Ring('.' * 40 + 'a' + '.' * 60)
    probe = Visits(99, [[[ring.event('a')]]])
    assert probe.take_step(ring.navigator) == RIGHT
    ring.navigator.observation = 100
    assert len(ring.walk(probe)) == 41


def test_the_frontier_is_the_nearest_untried_action_and_then_it_is_done():
    ring = Ring('.ab.cde', untried=[(2, LEFT)])
    assert ring.walk(Frontier(99, level=1, lead=0)) == 'aba'


def test_a_word_is_spelt_without_the_other_events_that_the_machine_reads():
    ring = Ring('.ab...c.')
    word = [ring.event('b'), ring.event('c')]
    assert ring.walk(distinguish.spell(ring.navigator, word, frozenset('ab'))) == '.c...b...c'


def journal_of(ring, *words):
    """Episodes of these events, in which a capital letter is paid."""
    journal = Journal()
    for word in words:
        for name in word:
            journal.record(ring.event(name.lower()), float(name.isupper()), False)
        journal.begin()
    return journal


def test_shortcuts_leave_out_those_that_have_already_gone_unpaid():
    ring = Ring('.abc', machine_of((0, 'a', 1), (1, 'b', 2), (2, 'c', 2, 1)))
    a, b, c = map(ring.event, 'abc')
    journal, shortcuts = journal_of(ring, 'abC', 'bbc'), distinguish.Shortcuts()
    while shortcuts.probe(ring.navigator, journal, late=False):
        pass
    assert shortcuts.tried == [[a, c], [b, a, c]]


def test_an_opening_is_one_that_no_episode_has_begun_with():
    ring = Ring('.a.g...', machine_of((0, 'g', 0, 1)))
    journal, words = journal_of(ring, 'ag', 'g'), []
    for _ in range(20):
        ring.navigator.observation = 0
        words.append(ring.walk(seek.opening(ring.navigator, journal)).replace('.', ''))
    assert not {'', 'a', 'g', 'ag'} & set(words)
    assert sum(word.endswith('g') for word in words) > 10


def test_a_dispute_ends_on_a_step_that_the_rival_pays_otherwise():
    ring = Ring('.a.b..c', machine_of((0, 'b', 1), (1, 'c', 1, 1)))
    rival = machine_of((0, 'b', 1), (1, 'c | a', 1, 1))
    assert ring.walk(distinguish.dispute(ring.navigator, Journal(), rival)) == 'a.b.a'


def test_the_rules_that_the_best_route_never_meets_are_learnt_too():
    runs = (rm_learning.train('vehicle', steps=5000, seed=seed, out=False) for seed in range(8))
    assert sum(run.summary['machine_is_right'] for run in runs) >= 7


def test_the_way_back_is_guessed_and_a_one_way_door_overrules_the_guess():
    planner = Planner(WorldModel(2), 0.9)
    planner.adopt(RewardMachine())
    model, reversal = planner.model, Reversal(planner)
    steps = [(0, RIGHT, 1), (1, LEFT, 0)] * 2 + [(0, RIGHT, 1), (1, RIGHT, 2)]
    for source, action, target in steps:
        reversal.record(
            model.number(source), action, model.number(target), model.events[EMPTY], False
        )
    assert model.tables.tries[2].tolist() == [1, 0]
    reversal.record(2, LEFT, 2, 0, False)
    from_door = model.tables.outcomes[:, 0] == 2
    assert model.tables.chances[from_door, LEFT].tolist() == [0, 1]


def test_kinds_of_probe_get_their_shares_of_an_allowance_that_grows_like_a_logarithm():
    schedule, taken = Schedule(), []
    for _ in range(50_000):
        kind = 'greedy' if schedule.credit < 0 else schedule.order(False)[0]
        schedule.start(kind, False)
        schedule.step(kind, False, allowance=500, hopeful=True)
        taken.append(kind)
    first, second = (np.sum(np.array(taken[n : 2 * n]) != 'greedy') for n in (12_500, 25_000))
    assert 300 < second < first < 400
    assert taken.count('frontier') / taken.count('tour') == pytest.approx(
        SHARES['frontier'][0], 0.1
    )
