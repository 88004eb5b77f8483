"""`python -m rm_learning.ros NODE [--ros-args ...]` runs one node, as `ros2 run` does."""

import sys

from rm_learning.errors import suggest
from rm_learning.ros import running
from rm_learning.ros.graphs import GRAPHS, MOCK

known = {node for graph in GRAPHS.values() for node in graph.nodes} - {MOCK} | {'brake'}
name = sys.argv.pop(1) if sys.argv[1:] else ''
if name not in known:
    sys.exit(f'error: unknown node {name!r}; {suggest(name, known)}')
running.main(name)
