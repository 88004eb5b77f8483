"""In a world of many parts, `jirp` learns what each action needs and changes."""

import subprocess
import sys
from collections import Counter
from dataclasses import replace

import gymnasium
import pytest

import rm_learning
from benchmarks.household import House, Household, demonstrate, random_house
from benchmarks.parts import play
from rm_learning.policies.parts.policy import PartsPolicy
from rm_learning.policies.parts.world import PartsWorld

HOUSE = House(
    {'table': (0, 0), 'fridge': (3, 0), 'desk': (0, 4), 'door': (1, 1)},
    behind={'fridge': 'door'},
    objects={'milk': 'fridge', 'pen': 'desk'},
    opened={'fridge': False, 'door': True},
    goal={'milk': 'table', 'fridge': False},
    failures={'pick': 0.2},
    limit=50,
)


@pytest.fixture
def shown(tmp_path):
    path = tmp_path / 'demos.jsonl'
    rm_learning.save_traces([demonstrate(Household(HOUSE), seed) for seed in range(5)], path)
    return path


def train(env, **settings):
    return rm_learning.train(env, env.labeler, **{'out': False, 'progress': False} | settings)


def test_demonstrations_from_one_start_serve_for_others(shown):
    runs = [train(Household(HOUSE), experience=shown, steps=300, seed=seed) for seed in range(3)]
    plays = [play(run, Household(HOUSE, anywhere=True), n) for run in runs for n in range(10)]
    assert sum(each.won for each in plays) >= 27
    assert sum(run.learnt is False for run in runs) <= 1
    assert (
        sorted(play(run, Household(replace(HOUSE, failures={})), 0).steps for run in runs)[1] == 7
    )


def test_a_resumed_run_is_the_same_run(shown, tmp_path):
    train(Household(HOUSE), experience=shown, steps=47, out=tmp_path / 'run')
    resumed = train(Household(HOUSE), steps=120, out=tmp_path / 'run', resume=True)
    assert resumed.traces == train(Household(HOUSE), experience=shown, steps=120).traces


def test_a_stored_policy_plans_with_no_numba_and_says_when_it_cannot(shown, tmp_path):
    run = train(env := Household(HOUSE), experience=shown, steps=60, out=tmp_path / 'run')
    agent = run.agent(strict=True)
    agent.reset(start := env.reset()[0])
    script = (
        'import sys, rm_learning; agent = rm_learning.load_run(sys.argv[1]).agent(strict=True); '
        f'agent.reset({start}); print(agent.act(), "numba" in sys.modules)'
    )
    printed = subprocess.check_output([sys.executable, '-c', script, run.folder], text=True)
    assert printed.split() == [str(agent.act()), 'False']
    agent.reset(start, mask=[action == 9 for action in range(10)])
    with pytest.raises(rm_learning.NoPlanError):
        agent.act()


class Panel(gymnasium.Env):
    """Eight switches. The task is to ring, then to have switch 0 on; no part shows the ringing."""

    action_space = gymnasium.spaces.Discrete(10)
    observation_space = gymnasium.spaces.MultiBinary(8)
    shocks = 0

    def reset(self, seed=None, options=None):
        self.on, self.rung, self.steps = [0] * 8, False, 0
        return tuple(self.on), {}

    def step(self, action):
        self.steps += 1
        label = {'ring'} if action == 8 and self.on[1] else set()
        if action < 8:
            self.on[action] ^= 1
        if action == 9 and self.on[2]:
            self.shocks += 1
            label = {'shock'}
        won = self.rung and action == 0 and self.on[0] == 1
        self.rung |= 'ring' in label
        label |= {'lit'} if action == 0 and self.on[0] else set()
        return tuple(self.on), float(won), won, self.steps >= 30, {'label': label}

    def labeler(self, observation, action, following, info):
        return info['label']


def test_what_no_part_shows_is_left_to_the_machine_and_a_danger_holds_elsewhere():
    envs = [Panel() for _ in range(3)]
    runs = [train(env, steps=400, seed=seed, never='shock') for seed, env in enumerate(envs)]
    assert {run.greedy.kind for run in runs} == {'parts'}
    assert sorted(play(run, Panel(), 0).steps for run in runs)[1] == 3
    assert sum(env.shocks for env in envs) <= 6


class Shuffle(Panel):
    """Each action scrambles the parts in a way of its own."""

    def step(self, action):
        number = (int(''.join(map(str, self.on)), 2) * (2 * action + 5) + action * 37 + 11) % 251
        self.on = list(map(int, f'{number:08b}'))
        return tuple(self.on), float(number == 7), number == 7, False, {'label': set()}


def test_a_table_takes_over_where_effects_do_not_repeat():
    assert train(Shuffle(), steps=140).greedy.kind != 'parts'


class Courier(gymnasium.Env):
    """Each place has a flag of its own, so nothing shows that a pick needs the parcel's place."""

    PLACES = 'dock', 'kitchen', 'shelf', 'lab'
    action_space = gymnasium.spaces.Discrete(7)
    observation_space = gymnasium.spaces.Tuple(
        [*[gymnasium.spaces.Discrete(2)] * 6, gymnasium.spaces.Text(10)]
    )

    def reset(self, *, seed=None, options=None):
        self.place, self.door, self.parcel = 'dock', False, 'shelf'
        return self.seen(), {}

    def seen(self):
        flags = *(self.place == each for each in self.PLACES), self.parcel == 'hand', self.door
        return *map(int, flags), self.parcel

    def step(self, action):
        if action < 3 or (action == 3 and self.door):
            self.place = self.PLACES[action]
        elif action == 4 and self.parcel == self.place:
            self.parcel = 'hand'
        elif action == 5 and self.parcel == 'hand':
            self.parcel = self.place
        self.door |= action == 6 and self.place == 'kitchen' and self.parcel != 'hand'
        return self.seen(), float(self.parcel == 'lab'), self.parcel == 'lab', False, {}


def test_a_demonstration_is_repeated_though_nothing_shows_what_its_skills_need(tmp_path):
    def labeler(observation, action, after, info):
        return {'delivered'} if after[-1] == 'lab' else set()

    def played(actions):
        seen, rewards = [env.reset()[0]], []
        for action in actions:
            observation, reward, *_ = env.step(action)
            seen.append(observation)
            rewards.append(reward)
        trace = rm_learning.Trace.of([['delivered'] * int(r) for r in rewards], rewards)
        return replace(trace, observations=tuple(seen), actions=actions, terminated=any(rewards))

    env = Courier()
    runs = '2162435', '542453431563541242032151016454'
    shown = [played(tuple(map(int, actions))) for actions in runs]
    with pytest.raises(rm_learning.InputError, match='must be a path'):
        rm_learning.train(env, labeler, steps=1, experience=shown, out=False)
    rm_learning.save_traces(shown, path := tmp_path / 'shown.jsonl')
    run = rm_learning.train(env, labeler, steps=1, experience=path, out=False)
    agent, actions = run.agent(strict=True), []
    agent.reset(env.reset()[0])
    while env.parcel != 'lab' and len(actions) < 30:
        actions.append(agent.act())
        agent.observe(seen := env.step(actions[-1])[0], labeler(0, 0, seen, {}))
    assert env.parcel == 'lab'
    assert actions in ([1, 6, 2, 4, 3, 5], list(shown[0].actions))


@pytest.mark.parametrize('seed', range(6))
def test_one_demonstration_is_repeated_with_no_practice(seed, tmp_path):
    env = Household(random_house(seed))
    rm_learning.save_traces([demonstrate(env, seed, 0.25 * (seed % 2))], tmp_path / 'one.jsonl')
    run = train(env, experience=tmp_path / 'one.jsonl', steps=1)
    assert all(play(run, env, number).won for number in range(5))


def test_a_task_of_several_conditions_is_found_with_no_demonstration():
    house = replace(HOUSE, goal=HOUSE.goal | {'pen': 'fridge'})
    runs = [train(Household(house), steps=900, seed=seed) for seed in range(3)]
    assert sum(play(run, Household(house, True), n).won for run in runs for n in range(5)) >= 10


def test_a_label_for_every_failed_skill_is_not_sought_as_the_task():
    def labeler(observation, action, next_observation, info):
        return {*info['label'], *['failed'] * (observation == next_observation)}

    run = rm_learning.train(Household(HOUSE), labeler, steps=100, out=False, progress=False)
    assert any('failed' in label for trace in run.traces for label in trace.labels)
    assert 'failed' not in run.greedy.model.reading.events


def test_the_only_known_way_is_taken_though_it_has_mostly_failed(shown):
    policy = train(env := Household(HOUSE), experience=shown, steps=60).greedy
    rules = [rule.model_copy(update={'chance': 0.05}) for rule in policy.model.rules]
    model = policy.model.model_copy(update={'rules': rules})
    world = PartsWorld(policy.world.facts, model, policy.machine, None)
    agent = PartsPolicy(world, policy.starts[:1], policy.routes).agent()
    agent.reset(env.reset()[0], frozenset())
    assert agent.choose(None) is not None


def test_practice_leaves_a_skill_that_has_jammed(shown):
    jammed = Household(replace(HOUSE, failures={'pick': 1.0}))
    own = train(jammed, experience=shown, steps=100).traces[5:]
    tries = [
        Counter(zip(t.observations, t.actions, t.observations[1:], strict=False)) for t in own
    ]
    assert 0 < max(n for each in tries for (old, _, new), n in each.items() if old == new) <= 6
