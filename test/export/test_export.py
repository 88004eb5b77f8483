import json
import subprocess
import sys
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
from py_trees.behaviour import Behaviour
from py_trees.common import Status

import rm_learning
from benchmarks.household import Household, demonstrate, random_house
from rm_learning import InputError, RewardMachine
from rm_learning.experiments.environments import make_env
from rm_learning.export.behaviour import FollowPolicy
from rm_learning.export.named_policy import NamedPolicy
from rm_learning.export.tree_xml import to_xml
from rm_learning.machine import as_label
from rm_learning.policies.contract import UNKNOWN, Policy, TablePolicy
from rm_learning.policies.listing import Decision, LabelMemory, Listing, PartTests


class Skill(Behaviour):
    """Takes two ticks, and reports failure, which a policy must take in its stride."""

    def __init__(self, name, robot):
        super().__init__(name)
        self.robot = robot

    def update(self):
        if self.status != Status.RUNNING:
            return Status.RUNNING
        self.robot.act(self.name)
        return Status.FAILURE


def by_py_trees(policy, robot, folder):
    (folder / 'policy.json').write_text(policy.to_json(), encoding='utf-8')
    skills = {name: Skill(name, robot) for name in policy.names}
    tree = FollowPolicy(folder / 'policy.json', lambda: (robot.observation, robot.label), skills)

    def tick():
        tree.tick_once()
        return tree.status.name

    return tick, tree.stop


def by_behaviortree_cpp(policy, robot, folder):
    bt = pytest.importorskip('behaviortreepy')
    factory, status = bt.BehaviorTreeFactory(), bt.NodeStatus
    answer = {True: status.SUCCESS, False: status.FAILURE}

    def text(node):
        return json.loads(node.name()) if node.name().startswith('"') else node.name()

    def finish(node):
        robot.act(text(node))
        return status.FAILURE

    def passes(name):
        tests, parts = parsed(name), robot.observation
        return all(parts[at] in values for at, values in tests['has']) and not any(
            parts[at] in values for at, values in tests['has_not']
        )

    parsed = cache(json.loads)
    factory.register_simple_stateful_action('Act', lambda node: status.RUNNING, finish)
    factory.register_simple_condition('Holds', lambda node: answer[text(node) in robot.label])
    factory.register_simple_condition(
        'Sees',
        lambda node: answer[json.loads(json.dumps(robot.observation)) in json.loads(node.name())],
    )
    factory.register_simple_condition('Parts', lambda node: answer[passes(node.name())])
    (folder / 'tree.xml').write_text(to_xml(policy), encoding='utf-8')
    tree = factory.create_tree_from_file(str(folder / 'tree.xml'))
    return lambda: tree.tick_exactly_once().name, tree.halt_tree


engines = pytest.mark.parametrize('engine', [by_py_trees, by_behaviortree_cpp])


class Shadowed:
    """A world in which each action that a tree takes is compared with the run's own."""

    def __init__(self, run, env):
        self.env, self.agent, self.steps = env or make_env(run.settings.world), run.agent(True), 0

    def reset(self, seed):
        self.observation, info = self.env.reset(seed=seed)
        self.label, self.over, self.paid = as_label(info.get('initial_label')), False, False
        self.choices = []
        self.agent.reset(self.observation, self.label)

    def act(self, name):
        self.choices.append((int(name), self.agent.act()))  # C++ would swallow an assertion.
        before = self.observation
        self.observation, reward, terminated, truncated, info = self.env.step(int(name))
        self.label = as_label(
            self.env.unwrapped.labeler(before, int(name), self.observation, info)
        )
        self.agent.observe(self.observation, self.label)
        self.over, self.paid = terminated or truncated, self.paid or reward > 0
        self.steps += 1


def play(run, engine, folder, episodes, longest=60, env=None):
    """How each episode ended, and whether the world paid."""
    robot, endings = Shadowed(run, env), []
    tick, halt = engine(NamedPolicy.of(run.folder), robot, folder)
    for seed in range(episodes):
        robot.reset(seed)
        limit = robot.steps + longest
        while (status := tick()) == 'RUNNING' and not robot.over and robot.steps < limit:
            pass
        assert all(taken == wanted for taken, wanted in robot.choices)
        if status == 'FAILURE' and not robot.over:
            with pytest.raises(rm_learning.NoPlanError):
                robot.agent.act()
        endings.append((status, robot.paid))
        halt()
    assert robot.steps >= episodes
    return endings


def small_world(folder, **keys):
    task = {
        'map': 'Sa.S\n.#c.\nS..b',
        'legend': {name: name for name in 'abc'},
        'machine': '!c U (b & X(!c U a))',
        'slip': 0.2,
        'episode_steps': 60,
    }
    (folder / 'task.yaml').write_text(json.dumps(task | keys))
    return folder / 'task.yaml'


@engines
def test_a_tree_takes_the_policys_actions_for_1000_episodes(engine, tmp_path):
    run = rm_learning.train(small_world(tmp_path), steps=4000, out=tmp_path / 'run')
    endings = play(run, engine, tmp_path, 1000)
    assert all((status == 'SUCCESS') == paid for status, paid in endings)
    assert ('SUCCESS', True) in endings


@engines
@pytest.mark.parametrize('method', ['jirp-paper', 'qrm', 'q', 'qas', 'hrl', 'lrm', 'lrm-paper'])
def test_every_tabular_method_exports(method, engine, tmp_path):
    world = 'cookie' if 'lrm' in method else small_world(tmp_path)
    options = {'warmup': 1000} if method == 'lrm-paper' else {}
    run = rm_learning.train(world, method=method, steps=4000, out=tmp_path / 'run', **options)
    assert ('SUCCESS', False) not in play(run, engine, tmp_path, 10)


@engines
def test_a_policy_that_corrects_detectors_and_remembers_a_button_exports(engine, tmp_path):
    keys = {'detectors': {'missed': 0.2}, 'doors': {'D': 'c'}, 'slip': 0}
    world = small_world(tmp_path, map='c.SaD.b', machine='F(a & X F b)', **keys)
    run = rm_learning.train(world, steps=4000, out=tmp_path / 'run')
    assert run.greedy.kind == 'belief'
    assert set(play(run, engine, tmp_path, 50)) == {('SUCCESS', True)}


@pytest.fixture(scope='module', params=[False, True], ids=['plain', 'battery'])
def housework(request, tmp_path_factory):
    house, folder = random_house(12), tmp_path_factory.mktemp('house')
    if request.param:
        house = replace(house, positions=house.positions | {'charger': (4, 4)}, battery=True)
    shown = [demonstrate(Household(house), seed) for seed in range(5)]
    rm_learning.save_traces(shown, path := folder / 'shown.jsonl')
    run = rm_learning.train(Household(house), steps=500, experience=path, out=folder / 'run')
    assert run.greedy.kind == 'parts'
    return house, run


@engines
def test_a_tree_of_parts_acts_as_the_agent_from_starts_that_it_never_met(
    engine, housework, tmp_path
):
    house, run = housework
    episodes = 100 if house.battery else 1000
    endings = play(run, engine, tmp_path, episodes, 100, Household(house, anywhere=True))
    assert all((status == 'SUCCESS') == paid for status, paid in endings)
    assert ('SUCCESS', True) in endings


@engines
def test_a_tree_gives_up_on_a_broken_skill_when_the_agent_does(engine, housework, tmp_path):
    house, run = housework
    broken = Household(replace(house, failures={'go': 1}))
    assert play(run, engine, tmp_path, 2, 100, broken) == [('FAILURE', False)] * 2


class Scripted:
    """Shows the given observations and labels, one after each action."""

    def __init__(self, first, *later):
        self.observation, self.label, self.later, self.taken = first, set(), list(later), []

    def act(self, name):
        self.taken.append(name)
        self.observation, self.label = self.later.pop(0)


def follow(policy, engine, folder, *script):
    robot = Scripted(*script)
    tick, _ = engine(policy, robot, folder)
    while (status := tick()) == 'RUNNING':
        pass
    return status, robot.taken


@engines
def test_a_tree_fails_without_acting_where_the_policy_knows_nothing(engine, tmp_path):
    machine, actions = RewardMachine.from_formula('F(a & X F b)'), np.ones((3, 2))
    actions[1, 1] = UNKNOWN
    table = TablePolicy(machine, {'hall': 0, 'yard': 1}, actions)
    policy = NamedPolicy(TablePolicy.load(table.save()).listing(), ('zero', 'go'))
    assert follow(policy, engine, tmp_path, 'attic') == ('FAILURE', [])
    assert follow(policy, engine, tmp_path, 'hall', ('attic', ())) == ('FAILURE', ['go'])
    assert follow(policy, engine, tmp_path, 'hall', ('yard', {'a'})) == ('FAILURE', ['go'])
    done = follow(policy, engine, tmp_path, 'yard', ('hall', {'a'}), ('attic', {'b'}))
    assert done == ('SUCCESS', ['go', 'go'])


@engines
@pytest.mark.parametrize('text', ['{state0}', "'; result := 1; '", '<&"/>--', '"a"', 'é\n\0 '])
def test_users_text_stays_text(text, engine, tmp_path):
    machine = RewardMachine.from_formula(f'F {json.dumps(text)}')
    place = (text, 1.5, None)
    policy = NamedPolicy(
        Listing((LabelMemory(text, machine),), {((0,), place): 1}), ('other', text)
    )
    ElementTree.fromstring(to_xml(policy))
    ending = follow(policy, engine, tmp_path, place, (place, {'other'}), (place, {text}))
    assert ending == ('SUCCESS', [text, text])


@engines
@pytest.mark.parametrize('site', [(3,), (2, 0), (2, 0, 3)])
def test_what_usually_holds_stands_in_for_an_erring_detector(site, engine, tmp_path):
    memory = LabelMemory('task', RewardMachine.from_formula('F a'), {'a': [site, (1, 0, 9)]})
    policy = NamedPolicy(Listing((memory,), {((0,), 1): 0, ((0,), 2): 0}), ('go',))
    assert follow(policy, engine, tmp_path, 1, (2, {'a'}), (3, ())) == ('SUCCESS', ['go', 'go'])


@engines
def test_a_task_with_goals_is_done_on_them_and_not_by_its_machine(engine, tmp_path):
    memory = LabelMemory('task', RewardMachine.from_formula('F a'))
    decisions = Decision(0, PartTests(((0, (0,)),)), 0), Decision(1, PartTests(), 0)
    goal = PartTests(((0, (1,)),)), PartTests(((0, (7,)),), ((1, ('shut',)),))
    policy = NamedPolicy(Listing((memory,), {}, decisions, 2, goal), ('go',))
    script = (0, 'shut'), ((1, 'shut'), {'a'}), ((1, 'open'), ())
    assert follow(policy, engine, tmp_path, *script) == ('SUCCESS', ['go', 'go'])
    assert follow(policy, engine, tmp_path, (1, 'open')) == ('SUCCESS', [])
    assert follow(policy, engine, tmp_path, (1, 'shut')) == ('FAILURE', [])
    stop = Decision(0, PartTests(((1, ('shut',)),)), None)
    policy = NamedPolicy(replace(policy.listing, decisions=(stop, *decisions)), ('go',))
    assert follow(policy, engine, tmp_path, (0, 'shut')) == ('FAILURE', [])


def test_the_command_writes_both_files_with_a_robots_names(tmp_path):
    run = rm_learning.train(small_world(tmp_path), steps=1500, out=tmp_path / 'run')
    settings = json.loads((path := run.folder / 'settings.json').read_text())
    settings['interface']['action_names'] = names = ['north', 'east', 'south', 'west']
    path.write_text(json.dumps(settings))
    command = [sys.executable, '-m', 'rm_learning', 'export', run.folder, '--out']
    subprocess.run([*command, tmp_path / 'policy.json'], check=True)
    assert json.loads((tmp_path / 'policy.json').read_text())['actions'] == names
    rm_learning.export_policy(tmp_path / 'policy.json', tmp_path / 'tree.xml')
    used = {act.get('name') for act in ElementTree.parse(tmp_path / 'tree.xml').iter('Act')}
    assert set() < used <= set(names)
    with pytest.raises(InputError, match="needs a skill 'north'; did you mean 'North'"):
        FollowPolicy(run.folder, lambda: (0, ()), {'North': Skill('North', None)})
    with pytest.raises(InputError, match='part of a run'):
        rm_learning.export_policy(run, run.folder / 'machine.json')
    with pytest.raises(InputError, match=r'must end in \.json or \.xml'):
        rm_learning.export_policy(run, tmp_path / 'tree.py')


def test_a_policy_that_cannot_be_listed_is_refused(tmp_path):
    class Program(Policy):
        def agent(self):
            raise AssertionError

    run = rm_learning.train('office-1', steps=2, out=False)
    with pytest.raises(InputError, match='train for longer'):
        rm_learning.export_policy(run, tmp_path / 'policy.json')
    run.greedy = Program()
    with pytest.raises(InputError, match='cannot be listed'):
        rm_learning.export_policy(run, tmp_path / 'policy.json')
    assert not (tmp_path / 'policy.json').exists()
