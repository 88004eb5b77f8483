"""What a bag holds: its topics, their fields and its frames."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

from rm_learning.labeling.bags.preview import aligned
from rm_learning.labeling.bags.reading import Bag
from rm_learning.labeling.fields import element_names, leaf_paths

SAMPLED_MESSAGES = 200
SAMPLED_TRANSFORMS = 20_000
MAX_NAMES_SHOWN = 60


def list_topics(bag: Bag) -> list[dict[str, Any]]:
    """Each topic's type and count, and the fields, names and frames of its first messages."""
    seen: dict[str, dict[str, list[str]]] = {}
    counts: Counter[str] = Counter()
    for part in bag.parts():
        counts.update(part.counts())
        for topic, channel in part.channels.items():
            if topic not in seen and counts[topic] and channel.readable:
                count = (
                    SAMPLED_TRANSFORMS
                    if channel.kind.lower().endswith('/tfmessage')
                    else SAMPLED_MESSAGES
                )
                with closing(part.sample(topic)) as messages:
                    seen[topic] = _contents(islice(messages, count))
    return [
        {
            'topic': topic,
            'type': channel.kind,
            'encoding': channel.encoding,
            'readable': channel.readable,
            'messages': counts[topic],
            **seen.get(topic, _contents(())),
        }
        for topic, channel in sorted(bag.channels.items())
    ]


def _contents(messages: Iterable[Any]) -> dict[str, list[str]]:
    """The fields are those of the first message with no empty array to hide some, or the most."""
    fields: list[str] = []
    names: dict[str, None] = {}
    frames: dict[str, None] = {}
    for message in messages:
        if not fields or any(path.endswith('[]') for path in fields):
            paths = list(leaf_paths(message))
            fields = max(fields, paths, key=lambda each: (len(each), len(''.join(each))))
        names.update(dict.fromkeys(element_names(message)))
        for link in getattr(message, 'transforms', ()):
            if hasattr(link, 'child_frame_id'):
                frames[f'{link.header.frame_id} -> {link.child_frame_id}'] = None
        if frame := getattr(getattr(message, 'header', None), 'frame_id', ''):
            frames[frame] = None
    return {'fields': fields, 'names': list(names), 'frames': sorted(frames)}


def format_topics(name: str, topics: Sequence[dict[str, Any]]) -> str:
    rows = [(each['topic'], each['type'], f'{each["messages"]:,} messages') for each in topics]
    lines = [f'{name}: {sum(each["messages"] for each in topics):,} messages']
    for line, topic in zip(aligned(rows), topics, strict=True):
        texts = (
            [', '.join(topic['fields'])]
            if topic['readable']
            else [f'not read: {topic["encoding"]}']
        )
        for key in 'names', 'frames':
            more = ', ...' * (len(topic[key]) > MAX_NAMES_SHOWN)
            texts += [f'{key}: {", ".join(topic[key][:MAX_NAMES_SHOWN])}{more}'] * bool(topic[key])
        lines += [
            f'  {line}',
            *(f'      {each}' for text in texts for each in textwrap.wrap(text, 92)),
        ]
    return '\n'.join(lines)
