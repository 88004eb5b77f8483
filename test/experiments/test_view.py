import json
from pathlib import Path

import gymnasium
import numpy as np
import pygame
import pytest
from PIL import Image

import rm_learning
from rm_learning import Edge, Guard, InputError, RewardMachine
from rm_learning.view import live, outputs, style
from rm_learning.view.live import LiveView

CHAIN = RewardMachine(
    2, [Edge(0, Guard.parse('"a <b> \\\\"'), 1, -1), Edge(1, Guard.parse('é'), 1, 1, True)]
)
FRAME = np.full((10, 20, 3), (200, 0, 0), np.uint8)


def show(view, step=0, frame=FRAME, machine=CHAIN, state=0, curve=((0, 0.0), (5, 1.0))):
    return view.show(frame, machine, state, step, curve, 'value')


def columns_of(picture, colour):
    return np.flatnonzero((picture == tuple(pygame.Color(colour))[:3]).all(axis=2).any(axis=0))


@pytest.fixture
def clock(monkeypatch):
    now = [1.0]
    monkeypatch.setattr(live, 'monotonic', lambda: now[0])
    return now


def test_the_view_holds_the_frame_and_lights_the_active_state():
    view = LiveView('title \0', False, None, 10)
    first, second = show(view, state=0), show(view, state=1)
    assert (first.shape, first.dtype) == ((544, 1040, 3), np.uint8)
    assert len(columns_of(first, (200, 0, 0))) == 480
    assert columns_of(first, style.LIT).max() < columns_of(second, style.LIT).min()


@pytest.mark.parametrize(
    'odd',
    [
        {'frame': None},
        {'frame': np.zeros((900, 3), np.uint8)},
        {'frame': np.zeros((480, 480, 4), np.uint8)[::-1]},
        {'machine': RewardMachine()},
        {'machine': RewardMachine(500), 'state': 499},
        {'curve': []},
        {'curve': [(3, -1e9), (4, float('nan')), (99, 5.0)]},
    ],
)
def test_the_view_copes_with_any_frame_machine_and_curve(odd):
    assert len(columns_of(show(LiveView('', False, None, 10), **odd), style.LIT))


def test_the_view_survives_an_environment_that_shuts_pygame_down():
    view = LiveView('title', False, None, 10)
    before = show(view)
    pygame.quit()
    assert np.array_equal(show(view), before)


def test_a_window_takes_a_tenth_of_the_time_at_most(clock):
    view = LiveView('title', True, None, 100)
    assert view.due(1)
    clock[0] += 1  # A slow environment draws its frame.
    show(view, 1)
    clock[0] += 8.9
    assert not view.due(50)
    assert view.due(100)
    clock[0] += 0.2
    assert view.due(51)
    view.close()


def test_closing_the_window_stops_the_drawing_only(clock):
    view = LiveView('title', True, None, 100)
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    show(view, 1)
    clock[0] += 100
    assert not view.due(2)
    assert not pygame.display.get_init()
    view.close()


@pytest.mark.parametrize('driver', ['dummy,offscreen', 'missing'])
def test_a_window_without_a_display_suggests_a_gif(monkeypatch, driver):
    pygame.display.quit()
    monkeypatch.setenv('SDL_VIDEODRIVER', driver)
    with pytest.raises(InputError, match='--gif FILE'):
        LiveView('title', True, None, 10)


@pytest.mark.parametrize(('steps', 'stride'), [(5, 1), (3000, 1), (10**7, 5000)])
def test_a_gif_is_bounded_and_ends_on_the_last_step(monkeypatch, steps, stride):
    monkeypatch.setattr(live, '_CLIP_FRAMES', 2)
    view, shown = LiveView('title', False, Path('new/run.gif'), steps), []
    for step in range(stride, steps + 1, stride):
        if view.due(step):
            show(view, step)
            shown.append(step)
    view.close()
    assert (shown[:2], shown[-1]) == ([stride, 2 * stride], steps)
    with Image.open('new/run.gif') as gif:
        assert gif.n_frames == len(shown) <= 21


@pytest.mark.parametrize('name', ['run.mp4', 'file/run.gif', 'folder.gif'])
def test_a_gif_that_cannot_be_written_is_refused_before_the_run(name):
    Path('file').touch()
    Path('folder.gif').mkdir()
    with pytest.raises(InputError, match=name):
        LiveView('title', False, Path(name), 10)


def test_a_view_that_showed_nothing_leaves_an_old_gif_alone():
    Path('run.gif').write_text('old')
    LiveView('title', False, Path('run.gif'), 10).close()
    assert Path('run.gif').read_text() == 'old'


@pytest.fixture
def run():
    return rm_learning.train('vehicle', method='qrm', steps=20_000, out='run')


def test_play_shows_the_greedy_route(cli, run):
    result = cli('play', run.folder, '--episodes', 2)
    first, second = result.stdout.splitlines()
    assert first.startswith('episode 1: reward 1 in 10 steps: ')
    assert '{j} {j, sp} {j, pr}' in first
    assert second == first.replace('episode 1', 'episode 2')


def test_play_records_every_step_up_to_the_limit(cli, run, monkeypatch):
    monkeypatch.setattr(outputs, 'MAX_FRAMES', 4)
    result = cli('play', run.folder, '--gif', 'play.gif', '--steps', 6, '--json')
    assert [len(e['rewards']) for e in json.loads(result.stdout)['episodes']] == [6] * 3
    assert 'The GIF stops' in result.stderr
    with Image.open('play.gif') as gif:
        assert gif.n_frames == 4


def test_play_ends_when_the_window_closes(cli, run, monkeypatch):
    monkeypatch.setattr(pygame.event, 'get', lambda: [pygame.event.Event(pygame.QUIT)])
    assert cli('play', run.folder).stdout == 'episode 1: reward 0 in 1 steps: no events\n'


def test_play_without_a_display_still_reports(cli, run, monkeypatch):
    pygame.display.quit()
    monkeypatch.setenv('SDL_VIDEODRIVER', 'missing')
    result = cli('play', run.folder)
    assert 'without a picture' in result.stderr
    assert result.stdout.count('reward 1') == 3


def test_play_asks_for_a_world_that_the_run_does_not_name(cli):
    rm_learning.train(gymnasium.make('rm_sim:rm_sim/vehicle-v0'), method='q', steps=50, out='run')
    assert '--world' in cli('play', 'run').stderr
    assert cli('play', 'run', '--world', 'vehicle', '--steps', 2).returncode == 0
    other = cli(
        'play',
        'run',
        '--world',
        'MountainCar-v0',
        '--labeler',
        'builtins:print',
        '--state',
        'builtins:len',
    )
    assert 'has 3 actions' in other.stderr
