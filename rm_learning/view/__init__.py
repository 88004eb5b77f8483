"""Observers of a run: the pygame view, and in `web` the page for a browser."""

import os

os.environ.setdefault('PYGAME_HIDE_SUPPORT_PROMPT', '1')
os.environ.setdefault('SDL_NO_SIGNAL_HANDLERS', '1')  # Else SIGTERM would only close the window.
