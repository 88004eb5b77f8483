"""Where pictures go: a window on the screen, or an animated GIF."""

import os
import time
import zlib
from pathlib import Path

import numpy as np
import pygame
from PIL import Image

from rm_learning.errors import InputError
from rm_learning.files import replacing
from rm_learning.view.dashboard import SIZE, Picture

MAX_FRAMES = 400
FRAME_SECONDS = 0.15

_INVISIBLE_DRIVERS = ('dummy', 'offscreen')
_LAST_FRAME_SECONDS = 2.0
_PALETTE_SAMPLES = 8


class Window:
    """A window that the user may close at any time."""

    def __init__(self, title: str) -> None:
        advice = 'record a GIF instead, with --gif FILE'
        try:
            pygame.display.init()
            driver = pygame.display.get_driver()
            if driver in _INVISIBLE_DRIVERS and driver != os.environ.get('SDL_VIDEODRIVER'):
                pygame.display.quit()
                raise InputError(f'there is no display to open a window on; {advice}')
            self._screen = pygame.display.set_mode(SIZE)
        except pygame.error as error:
            raise InputError(f'cannot open a window ({error}); {advice}') from error
        pygame.display.set_caption(title.encode(errors='replace').decode())
        self._visible = driver not in _INVISIBLE_DRIVERS
        self._open = True

    def show(self, picture: Picture) -> bool:
        """Put up a picture, and say whether the window is still open."""
        if self._open:
            self._screen.blit(pygame.image.frombuffer(picture.data, SIZE, 'RGB'), (0, 0))
            pygame.display.flip()
        return self.wait(0)

    def wait(self, seconds: float) -> bool:
        """Let someone look for a while, and say whether the window is still open."""
        end = time.monotonic() + seconds * self._visible
        while self._open:
            if any(event.type == pygame.QUIT for event in pygame.event.get()):
                self.close()
            elif (left := end - time.monotonic()) > 0:
                time.sleep(min(left, 0.02))
            else:
                break
        return self._open

    def close(self) -> None:
        self._open = False
        pygame.display.quit()


class Recording:
    """The first `MAX_FRAMES` pictures that it is given, compressed until `save`."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != '.gif':
            raise InputError(f'{path}: the name of a recording must end in .gif')
        target = path.expanduser().resolve()
        folder = next(parent for parent in target.parents if parent.exists())
        if target.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f'cannot write {path}: choose a file in a folder that is writable')
        self._path = path
        self._frames: list[bytes] = []

    @property
    def full(self) -> bool:
        return len(self._frames) >= MAX_FRAMES

    def add(self, picture: Picture) -> None:
        if not self.full:
            self._frames.append(zlib.compress(picture.data, 1))

    def save(self) -> None:
        """Write the file. Frames share one palette, so that each stores only what changed."""
        if not self._frames:
            return
        samples = self._frames[:: -max(1, len(self._frames) // _PALETTE_SAMPLES)]
        sheet = Image.fromarray(np.vstack([np.asarray(_image(frame)) for frame in samples]))
        palette = sheet.quantize(255, Image.Quantize.FASTOCTREE)
        frames = (
            _image(frame).quantize(palette=palette, dither=Image.Dither.NONE)
            for frame in self._frames
        )
        seconds = [FRAME_SECONDS] * (len(self._frames) - 1) + [_LAST_FRAME_SECONDS]
        durations = [round(1000 * each) for each in seconds]
        with replacing(self._path) as scratch:
            next(frames).save(
                scratch, save_all=True, append_images=frames, duration=durations, loop=0
            )


def _image(frame: bytes) -> Image.Image:
    return Image.frombytes('RGB', SIZE, zlib.decompress(frame))
