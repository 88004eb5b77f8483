"""Where a machine's states and edges go. Graphviz places them, and the page draws them."""

from functools import partial
from typing import Any

from rm_learning.machine import RewardMachine
from rm_learning.machine.formats import dot_format

MAX_STATES, MAX_EDGES = 300, 1000
_POINTS_AN_INCH = 72


def layouts(machine: RewardMachine, edges: int) -> list[dict[str, Any]]:
    """A wide and a tall one. With many `edges` there is one with no captions, and then none."""
    if len(machine) > MAX_STATES or edges > MAX_EDGES:
        return []
    text = dot_format.to_dot(machine, machine.state_names, numbered=True)
    if edges > dot_format.MAX_LAYERED_EDGES:
        return [_shapes(dot_format.laid_out(text, 'neato', _without_captions))]
    return [
        _shapes(dot_format.laid_out(text, 'dot', partial(_directed, direction)))
        for direction in ('LR', 'TB')
    ]


def _directed(direction: str, graph: Any) -> None:
    graph.graph_attr.update(rankdir=direction, ranksep=0.3, nodesep=0.3, nslimit=20)
    graph.edge_attr.update(fontsize=15)  # More than is drawn, as the reader's font may be wide.


def _without_captions(graph: Any) -> None:
    graph.graph_attr.update(overlap='scale', splines='line')
    for edge in graph.edges():
        edge.attr['label'] = ''


def _shapes(graph: Any) -> dict[str, Any]:
    left, bottom, right, top = map(float, graph.graph_attr['bb'].split(','))

    def point(text: str) -> list[float]:
        x, y = text.split(',')[-2:]
        return [round(float(x) - left, 1), round(top - float(y), 1)]

    nodes = [
        {
            'state': int(node) if node.isdigit() else str(node),
            'at': point(node.attr['pos']),
            'size': [float(node.attr[side]) * _POINTS_AN_INCH for side in ('width', 'height')],
        }
        for node in graph.nodes()
    ]
    arrows = []
    for edge in graph.edges():
        tip, *bends = map(point, edge.attr['pos'].split())
        caption = dot_format.unescaped(edge.attr['label'])
        arrows.append({
            'edge': int(edge.attr['id']) if edge.attr['id'] else None,
            'bends': bends,
            'tip': tip,
            'caption': caption,
            'at': point(edge.attr['lp']) if caption else None,
        })  # fmt: skip
    return {'size': [right - left, top - bottom], 'nodes': nodes, 'arrows': arrows}
