"""A policy as a BehaviorTree.CPP v4 tree.

Users' text goes only into the `name` attribute, which the library never interprets: a port would
read `{text}` from the blackboard, and a script would run it. Scripts hold numbers alone.
"""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, indent, tostring

from rm_learning.errors import InputError
from rm_learning.export.named_policy import NamedPolicy, to_line
from rm_learning.machine import Edge, Observation
from rm_learning.policies.listing import LabelMemory, ListedSite, PartTests

MAX_NODES = 65_000  # The library numbers its nodes with 16 bits.

_LEAVES = {'Act': 'Action', 'Sees': 'Condition', 'Parts': 'Condition', 'Holds': 'Condition'}
_RESULTS = {None: '', 'success': '; result := 1', 'failure': '; result := 2'}


def to_xml(policy: NamedPolicy) -> str:
    """A tree that does the task, through the leaves `Act`, `Sees`, `Parts` and `Holds`."""
    builder, memories = _Builder(policy), policy.listing.memories
    start = [f'state{at} := {memory.machine.initial}' for at, memory in enumerate(memories)]
    start += ['decision := -1', 'last := -1', 'tries := 0'] * bool(policy.listing.decisions)
    at_goal = [_all(list(map(_passes_one, goal)))] if (goal := policy.listing.goal) else []
    going_on = [_node('Inverter', 'not done', sees) for sees in at_goal]
    step = _node(
        'Sequence',
        'one step',
        *going_on,
        *builder.mark_place(),
        *(builder.decision() if policy.listing.decisions else [builder.choice()]),
        *(builder.update(at, memory) for at, memory in enumerate(memories)),
        *(going_on or [_test('result == 0', 'not over')]),
    )
    task = _node(
        'Sequence',
        'task',
        _script('; '.join([*start, 'result := 0']), 'start'),
        _node('ForceSuccess', '', _node('KeepRunningUntilFailure', '', step)),
        *(at_goal or [_test('result == 1', 'done')]),
    )
    if (count := sum(1 for _ in task.iter())) > MAX_NODES:
        raise InputError(
            f'the tree needs {count:,} nodes, over the limit of {MAX_NODES:,}: export it as .json'
        )
    root = Element('root', BTCPP_format='4', main_tree_to_execute='Policy')
    root.append(tree := Element('BehaviorTree', ID='Policy'))
    tree.append(task)
    leaves = (Element(kind, ID=leaf) for leaf, kind in _LEAVES.items())
    root.append(_node('TreeNodesModel', '', *leaves))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


class _Builder:
    def __init__(self, policy: NamedPolicy) -> None:
        self._policy = policy
        usual = [sites for memory in policy.listing.memories for sites in memory.usual.values()]
        places = dict.fromkeys(site[0] for sites in usual for site in sites if len(site) > 1)
        self._places = {place: number for number, place in enumerate(places)}

    def mark_place(self) -> list[Element]:
        """Note where the step begins, if some proposition depends on that."""
        marks = [
            _node('Sequence', '', _sees([place]), _script(f'before := {number}'))
            for place, number in self._places.items()
        ]
        return [_node('Fallback', 'note the place', *marks, _script('before := -1'))] * bool(marks)

    def choice(self) -> Element:
        """Take the policy's action, or fail."""
        policy, branches = self._policy, []
        for states, row in policy.rules().items():
            skills = [
                _node('Sequence', '', _sees(observations), *self._act(action))
                for action, observations in row.items()
            ]
            test = _test(' && '.join(f'state{at} == {state}' for at, state in enumerate(states)))
            branches.append(_node('Sequence', '', test, _node('Fallback', '', *skills)))
        return _node('Fallback', 'act', *branches)

    def decision(self) -> list[Element]:
        """Find the first decision that applies, count how often in a row, and take its action."""
        listing, states = self._policy.listing, dict[int, list[Element]]()
        for number, (state, tests, action) in enumerate(listing.decisions):
            note = f'decision := {number}; taken := {-1 if action is None else action}'
            states.setdefault(state, []).append(
                _node('Sequence', '', _parts(tests), _script(note))
            )
        branches = (
            _node('Sequence', '', _test(f'state0 == {state}'), _node('Fallback', '', *decisions))
            for state, decisions in states.items()
        )
        skills = (
            _node('Sequence', '', _test(f'taken == {action}'), self._act(action)[-1])
            for action in listing.used_actions()
        )
        return [
            _node('Fallback', 'decide', *branches),
            _script('tries := (decision == last) ? tries + 1 : 1; last := decision', 'count'),
            _test(f'tries <= {listing.patience}', 'still worth trying'),
            _node('Fallback', 'act', *skills, _node('AlwaysFailure')),
        ]

    def _act(self, action: int) -> list[Element]:
        act = _node('ForceSuccess', '', _node('Act', _plain(self._policy.names[action])))
        return [*[_script(f'taken := {action}')] * bool(self._places), act]

    def update(self, at: int, memory: LabelMemory) -> Element:
        """Take the first edge that applies, if any."""
        edges = [
            _node(
                'Sequence',
                '',
                _test(f'state{at} == {edge.source}'),
                self._guard(edge, memory),
                _script(
                    f'state{at} := {edge.target}'
                    + _RESULTS[None if at else self._policy.listing.result(edge)]
                ),
            )
            for edge in memory.machine.edges
        ]
        return _node('Fallback', _plain(f'update {memory.name}'), *edges, _node('AlwaysSuccess'))

    def _guard(self, edge: Edge, memory: LabelMemory) -> Element:
        return _any(
            _all(
                [self._holds(name, memory) for name in sorted(on)]
                + [_node('Inverter', '', self._holds(name, memory)) for name in sorted(off)]
            )
            for on, off in edge.guard.terms
        )

    def _holds(self, name: str, memory: LabelMemory) -> Element:
        if name not in memory.usual:
            return _node('Holds', _plain(name))
        arrivals = [site[0] for site in memory.usual[name] if len(site) == 1]
        moves = [self._moved(site) for site in memory.usual[name] if len(site) > 1]
        return _node('Fallback', _plain(name), _any([_sees(arrivals)] * bool(arrivals) + moves))

    def _moved(self, site: ListedSite) -> Element:
        test = _test(f'before == {self._places[site[0]]} && taken == {site[1]}')
        return _all([test, *(_sees([after]) for after in site[2:])])


def _node(kind: str, name: str = '', *children: Element) -> Element:
    element = Element(kind, {'name': name} if name else {})
    element.extend(children)
    return element


def _script(code: str, name: str = '') -> Element:
    element = _node('Script', name)
    element.set('code', code)
    return element


def _test(code: str, name: str = '') -> Element:
    element = _script(code, name)
    element.tag = 'ScriptCondition'
    return element


def _sees(observations: Sequence[Observation]) -> Element:
    return _node('Sees', to_line(observations))


def _parts(tests: PartTests) -> Element:
    return _node('Parts', to_line(tests._asdict()))


def _passes_one(tests: PartTests) -> Element:
    single = [PartTests(has=(each,)) for each in tests.has]
    return _any(map(_parts, single + [PartTests(has_not=(each,)) for each in tests.has_not]))


def _all(parts: Sequence[Element]) -> Element:
    if len(parts) == 1:
        return parts[0]
    return _node('Sequence' if parts else 'AlwaysSuccess', '', *parts)


def _any(options: Iterable[Element]) -> Element:
    if len(parts := list(options)) == 1:
        return parts[0]
    return _node('Fallback' if parts else 'AlwaysFailure', '', *parts)


def _plain(text: str) -> str:
    """The text itself, or as a JSON string if XML could not hold it or it looks like one."""
    return text if text and text.isprintable() and text[0] != '"' else to_line(text)
