"""The live view: an environment's picture beside the hypothesis and the learning curve."""

import os

os.environ.setdefault('PYGAME_HIDE_SUPPORT_PROMPT', '1')
os.environ.setdefault('SDL_NO_SIGNAL_HANDLERS', '1')  # Else SIGTERM would only close the window.

from rm_learning.view.live import LiveView

__all__ = ['LiveView']
