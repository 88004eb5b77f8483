from pathlib import Path

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from rm_learning import InputError

EXAMPLE = Path(__file__).parents[2] / 'examples' / 'warehouse.yaml'
UP, RIGHT, DOWN, LEFT = range(4)
TASK = 'map: |\n  aS.\n  #.b\nlegend: {a: a, b: b}\nsequence: [a, b]\n'


def grid(text, path='task.yaml', **options):
    Path(path).write_bytes(text.encode())
    env = gymnasium.make('rm_sim:rm_sim/grid-v0', task=path, **options)
    env.reset(seed=0)
    return env


def test_the_example_is_a_valid_environment():
    env = grid(EXAMPLE.read_text(), render_mode='rgb_array')
    check_env(env.unwrapped)
    assert env.spec.max_episode_steps == 300
    assert env.unwrapped.optimum(0.9) > 0


def test_a_sequence_pays_at_its_end_and_may_repeat():
    route = [LEFT, RIGHT, RIGHT, DOWN]
    env = grid(TASK)
    assert [env.step(action)[1:3] for action in route] == [(0, False)] * 3 + [(1, True)]
    env = grid(TASK + 'repeat: true\nepisode_steps: 10')
    steps = [env.step(action)[1:4] for action in [*route, UP, LEFT, *route]]
    assert (steps[3], steps[-1]) == ((1, False, False), (1, False, True))


def test_events_come_before_the_task_and_the_step_reward_after_it():
    env = grid(
        'map: Smax\nlegend: {m: mud, a: a, x: [a, pit]}\nsequence: [a, a]\nstep_reward: -1\n'
        'events: [{when: mud, reward: -2}, {when: pit, reward: -9, ends: true}]'
    )
    steps = [env.step(action)[1:3] for action in (LEFT, RIGHT, RIGHT, RIGHT)]
    assert steps == [(-1, False), (-2, False), (0, False), (-9, True)]


def test_thin_walls_block_both_ways_and_gaps_do_not():
    env = grid(
        'map: |\n  +-+-+\n  |S|a|\n  + + +\n  |. .|\n  +-+-+\nlegend: {a: a}\nsequence: [a, a, a]'
    )
    cells = [env.unwrapped.observations[env.step(a)[0]] for a in (RIGHT, DOWN, RIGHT, UP, LEFT)]
    assert cells == [(0, 0), (1, 0), (1, 1), (0, 1), (0, 1)]


@pytest.mark.parametrize(('start', 'cells'), [('S', 1), ('.', 2), ('[a, ., S]', 4)])
def test_episodes_start_on_any_of_the_start_cells(start, cells):
    env = grid(TASK + f'start: {start}')
    assert len({env.reset(seed=seed)[0] for seed in range(60)}) == cells


def test_flicker_joins_labels_at_its_own_rate():
    env = grid(TASK + 'flicker: {hum: 0.2, on: 1, off: 0}')
    labels = [env.step(UP)[4]['label'] for _ in range(1000)]
    assert set(labels) == {('on',), ('hum', 'on')}
    assert labels.count(('hum', 'on')) == pytest.approx(200, abs=40)


def test_maps_and_machines_are_found_beside_the_task_file():
    Path('away').mkdir()
    Path('away/plan.txt').write_bytes('\ufeffaS. \r\n#.b\r\n\r\n'.encode())
    inline = grid(TASK).unwrapped
    inline.machine.save('away/m.json')
    text = 'map_file: plan.txt\nlegend: {a: a, b: b}\nmachine: m.json'
    beside = grid(text, 'away/task.yaml').unwrapped
    assert (beside.machine, beside.rules.plan) == (inline.machine, inline.rules.plan)


@pytest.mark.parametrize(
    'text',
    [
        '\ufeff' + TASK.replace('\n', '  \r\n'),
        TASK.replace('\n', '\n\n') + 'slip: 0',
        TASK.replace('a: a', '1: 1').replace('aS', '1S').replace('[a', '[1'),
        TASK.replace('a: a', "'+': n").replace('aS', '+S').replace('[a', '[n'),
        TASK.replace('a: a', 'é: café').replace('aS', 'e\u0301S').replace('[a', '[café'),
        TASK.replace('a: a', 'a: "x <y>"').replace('[a', """['"x <y>"'"""),
    ],
)
def test_a_file_as_people_type_it_gives_the_same_world(text):
    env = grid(text, render_mode='rgb_array')
    assert env.unwrapped.optimum(0.9) == pytest.approx(0.9**3)
    assert env.render().shape == (128, 192, 3)


@pytest.mark.parametrize(
    ('old', 'new', 'message'),
    [
        ('#.b', '#.q', r':3: unknown cell .q. in column 3; add it to the legend'),
        ('#.b', '# b', r':3: .*write floor as \.'),
        ('#.b', '#.b.', r':3: .*4 characters and the first has 3'),
        ('aS.', 'a..', 'start: the map has no S'),
        ('aS.\n  #.b', '', ':2: the map is empty'),
        ('aS.\n  #.b', '+-+\n  |S|', ':2: .*odd number'),
        ('aS.\n  #.b', '+-+\n  |Sa\n  +-+', ':3: .*between cells'),
        ('aS.\n  #.b', 'S' * 257, 'the limit is 256 x 256'),
        ('map: |\n  aS.\n  #.b', '', 'give one of map, map_file'),
        ('map: |\n  aS.\n  #.b', 'map_file: gone.txt', ':1: map_file: gone.txt: No such file'),
        ('aS.\n  #.b', 'aS#\n  ##b', ':5: sequence.1: b holds on no reachable cell'),
        ('[a, b]', '[a, b]\nepisode_steps: 3', 'no episode of 3 steps can earn'),
        ('legend', 'legnd', ":4: .*did you mean 'legend'"),
        ('a: a', 'aa: a', ':4: .*one character'),
        ('a: a', '~: a', 'put punctuation in quotes'),
        ('[a, b]', '[a, bb]', ":5: sequence.1: 'bb' is not in the legend; did you mean 'b'"),
        ('[a, b]', '[a, b &]', ':5: sequence.1: '),
        ('[a, b]', '[a, !b ]', ':5: sequence.1: .*in quotes'),
        ('[a, b]', '[]', ':5: sequence'),
        ('[a, b]', '[a]\nmachine: m.json', ':6: machine: give sequence or machine, not both'),
        ('[a, b]', '[a]\nslip: 10', ':6: slip: .*less than or equal to 1'),
        ('[a, b]', '[a]\nslip: true', ':6: slip: '),
        ('[a, b]', '[a]\nevents:\n- {when: c}', ":7: events.0: 'c' is not in the legend"),
        ('sequence: [a, b]', '', 'give one of sequence, edges, machine'),
        ('sequence: [a, b]', 'machine: gone.json', ':5: machine: gone.json'),
        ('sequence: [a, b]', 'edges: [{from: -1, when: a, to: 0}]', ':5: edges: state -1'),
        ('sequence: [a, b]', 'edges: [{from: 0, when: c, to: 0}]', ":5: edges.0: 'c' is not"),
        ('sequence: [a, b]', 'edges: []\nrepeat: true', ':6: repeat: only a sequence'),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, message):
    with pytest.raises(InputError, match=f'^task.yaml.*{message}'):
        grid(TASK.replace(old, new))


def test_a_map_times_a_machine_past_the_limit_is_refused():
    with pytest.raises(InputError, match='over the limit of 1,000,000'):
        grid(f'map: {"S" * 200}\nedges: [{{from: 0, when: true, to: 9000}}]')


@settings(max_examples=150)
@given(st.integers(0, 400), st.integers(0, 3), st.text('S.#+|-:[]{}!&*~,1e \n\t"', max_size=3))
def test_any_edit_gives_a_world_or_a_message(at, cut, inserted):
    text = EXAMPLE.read_text().split('\n', 2)[2]
    try:
        outcome = type(grid(text[:at] + inserted + text[at + cut :]).step(0)[1]) is float
    except InputError as error:
        outcome = str(error).startswith('task.yaml')
    assert outcome
