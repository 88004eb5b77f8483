"""`python -m benchmarks [TOPIC...]` runs the benchmarks and rewrites their tables in the docs."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'(<!-- benchmark: (\w+) -->\n).*?(<!-- end -->)', re.DOTALL)


def measure(block: re.Match[str]) -> str:
    """A block with fresh figures. Each topic has a process to itself."""
    opening, topic, closing = block.groups()
    if sys.argv[1:] and topic not in sys.argv[1:]:
        return block[0]
    print(f'## {topic}', flush=True)
    command = [sys.executable, '-m', f'benchmarks.{topic}']
    tables = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    print(tables, flush=True)
    return f'{opening}{tables.strip()}\n{closing}'


for page in sorted(ROOT.glob('docs/*.md')):
    before = page.read_text(encoding='utf-8')
    if (after := BLOCK.sub(measure, before)) != before:
        page.write_text(after, encoding='utf-8')
