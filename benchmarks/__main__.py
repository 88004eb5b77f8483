"""`python -m benchmarks [NAME...]` measures the tables of docs/results.md, and rewrites them.

A block there opens with `<!-- benchmark: NAME ARGUMENTS; tables 1 3 -->`. It gets what
`python -m benchmarks.NAME ARGUMENTS` prints, or just the tables that it names. A block whose
arguments hold a `$VARIABLE` needs outside data, and is left alone unless that is set.
"""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / 'docs' / 'results.md'
BLOCK = re.compile(
    r'<!-- benchmark: (?P<name>\w+)(?P<arguments>[^;\n]*?)(?:; tables (?P<tables>[\d ]+))? -->\n'
    r'(?P<body>.*?)<!-- end -->',
    re.DOTALL,
)


def filled(page: str, block: re.Match[str], printed: str) -> str:
    """`page`, with the block's share of what its benchmark has printed."""
    tables = printed.strip().split('\n\n')
    chosen = [tables[int(n) - 1] for n in block['tables'].split()] if block['tables'] else tables
    opening = block[0].partition('\n')[0]
    now = next(each for each in BLOCK.finditer(page) if each[0].startswith(opening))
    return page[: now.start('body')] + '\n\n'.join(chosen) + '\n' + page[now.end('body') :]


def main(names: Sequence[str]) -> None:
    """Each benchmark has a process to itself, and its figures are kept as soon as it ends."""
    blocks = list(BLOCK.finditer(PAGE.read_text(encoding='utf-8')))
    if unknown := set(names) - (known := {block['name'] for block in blocks}):
        sys.exit(f'no benchmark {min(unknown)!r}; there are {", ".join(sorted(known))}')
    for block in blocks:
        if names and block['name'] not in names:
            continue
        arguments = [os.path.expandvars(word) for word in shlex.split(block['arguments'])]
        if unset := [word for word in arguments if word.startswith('$')]:
            print(f'## {block["name"]}: left alone, as {unset[0]} is not set', flush=True)
            continue
        print(f'## {block["name"]}', flush=True)
        command = [sys.executable, '-m', f'benchmarks.{block["name"]}', *arguments]
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
        print(done.stdout, flush=True)
        page = filled(PAGE.read_text(encoding='utf-8'), block, done.stdout)
        PAGE.write_text(page, encoding='utf-8')


if __name__ == '__main__':
    main(sys.argv[1:])
