"""Pictures of the worlds. Only this package imports pygame, and only when a picture is wanted."""

import os

os.environ.setdefault('PYGAME_HIDE_SUPPORT_PROMPT', '1')
