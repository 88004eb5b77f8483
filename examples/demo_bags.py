"""Write `demos/`: a bag for each of 30 runs of a robot that should pick, scan and place.

Twenty go in `demos/success`. Ten slip up, and go in `demos/failure`.
"""

import random

from rm_learning.labeling.message_types import standard_types
from rm_learning.labeling.recording import BagWriter

GOOD = 'pick scan place'
SLIPS = ['pick place', 'scan pick place', 'pick scan', 'scan place', 'pick stairs scan place']
STRING = 'std_msgs/msg/String'


def write_run(path, steps, rng):
    """Publish each step on /events, among events that do not matter."""
    types, seconds = standard_types(), 0.0
    with BagWriter(path) as bag:
        for step in steps.split():
            for event in [*rng.sample(['door', 'lift', 'charge'], rng.randint(0, 2)), step]:
                seconds += rng.uniform(2, 8)
                data = bytes(types.serialize_cdr(types.types[STRING](event), STRING))
                bag.write('/events', STRING, data, round(seconds * 1e9))


if __name__ == '__main__':
    rng = random.Random(0)
    for number, steps in enumerate([GOOD] * 20 + SLIPS * 2):
        write_run(f'demos/{"success" if steps == GOOD else "failure"}/run{number:02}', steps, rng)
    print('Wrote 30 bags to demos/')
