"""The view's colours and lettering."""

import pygame

BACKGROUND = '#161a25'
PANEL = '#232838'
RULE = '#39405a'
MUTED = '#98a1ba'
INK = '#eef1f8'
LIT = '#ffc53d'
GAIN = '#56d58b'
LOSS = '#ff7a7a'

_MAX_CHARACTERS = 200


def write(
    surface: pygame.Surface, text: str, size: float, colour: str, **anchor: tuple[float, float]
) -> None:
    """Write one line, placed by an attribute of its rectangle, as in `center=(x, y)`."""
    pygame.font.init()  # No font is kept, since closing some environments shuts pygame down.
    shown = ''.join(c if c.isprintable() else '?' for c in text[:_MAX_CHARACTERS])
    font = pygame.font.Font(None, max(4, round(size)))
    if font.size(shown)[0]:
        words = font.render(shown, True, colour)
        surface.blit(words, words.get_rect(**anchor))
