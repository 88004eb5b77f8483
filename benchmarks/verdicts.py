"""How well tasks are found from verdicts, alone and beside other learners of automata."""

import math
import multiprocessing
import random
import resource
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from statistics import mean, median
from time import process_time

import rm_learning
from benchmarks.report import cpu_seconds, table
from benchmarks.verdict_tasks import TASKS, Task, sample
from rm_learning import Trace
from rm_learning.inference import score

SEEDS = range(1000, 1020)
PEER_SEEDS = SEEDS[:5]
PEER_TASKS = 8
PEER_SECONDS = 3
SIX_SUBGOALS = Path(__file__).parent / 'six-subgoals.yaml'
MOST_STEPS = 10_000

Word = tuple[str, ...]
Learner = Callable[[Sequence[Word], Sequence[Word]], Callable[[Word], bool]]


def edsm(good: Sequence[Word], bad: Sequence[Word]) -> Callable[[Word], bool]:
    """AALpy's evidence-driven state merging. An event with no edge leaves the state as it is."""
    from aalpy.learning_algs import run_EDSM

    data = [(word, True) for word in good] + [(word, False) for word in bad]
    dfa = run_EDSM(data, 'dfa', input_completeness='self_loop', print_info=False)

    def accepts(word: Word) -> bool:
        state = dfa.initial_state
        for event in word:
            state = state.transitions.get(event, state)
        return bool(state.is_accepting)

    return accepts


def dfa_identify(good: Sequence[Word], bad: Sequence[Word]) -> Callable[[Word], bool]:
    """The smallest DFA by SAT, preferring self-loops, which suit irrelevant events."""
    from dfa_identify import find_dfa

    dfa = find_dfa(list(good), list(bad), order_by_stutter=True)
    return lambda word: bool(dfa.label([event for event in word if event in dfa.inputs]))


def words(traces: Sequence[Trace], success: bool) -> list[Word]:
    return [tuple(map(min, trace.labels)) for trace in traces if trace.success == success]


def peer_errors(learner: Learner, task: Task, seed: int) -> float | None:
    """The share of new runs judged wrongly; None if the peer ran out of time."""
    context = multiprocessing.get_context('fork')
    errors = context.Value('d', -1.0)

    def work() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (PEER_SECONDS, PEER_SECONDS))
        seen, new = sample(task, seed)
        warnings.simplefilter('ignore')
        accepts = learner(words(seen, True), words(seen, False))
        errors.value = mean(accepts(w) != its for its in (True, False) for w in words(new, its))

    process = context.Process(target=work)
    process.start()
    process.join()
    if process.exitcode == 1:
        raise RuntimeError(f'{learner.__name__} failed')
    return errors.value if errors.value >= 0 else None


def peer_cell(learner: Learner, module: str, task: Task) -> str:
    """A peer that runs out of time twice is not tried again."""
    if not find_spec(module):
        return 'not installed'
    __import__(module)
    found: list[float | None] = []
    for seed in PEER_SEEDS:
        if found.count(None) < 2:
            found.append(peer_errors(learner, task, seed))
    done = [errors for errors in found if errors is not None]
    return f'{mean(done):.1%}' + f' ({len(done)} seeds)' * (None in found) if done else 'too slow'


@cache
def measured(task: Task, wrong: float) -> tuple[list[float], list[float]]:
    """The accuracy on new runs, and the CPU seconds, for each seed."""
    accuracies, seconds = [], []
    for seed in SEEDS:
        seen, new = sample(task, seed, wrong)
        started = process_time()
        machine = rm_learning.infer(seen).machine
        seconds.append(process_time() - started)
        accuracies.append(score(machine, new).accuracy)
    return accuracies, seconds


def task_row(name: str, task: Task) -> list[object]:
    (clean, seconds), (noisy, slower) = measured(task, 0), measured(task, 0.05)
    return [
        name, f'{task.successes} / {task.failures}', f'{median(clean):.3f}',
        sum(accuracy >= 0.9 for accuracy in clean), f'{median(noisy):.3f}',
        f'{median(seconds):.2f} / {median(slower):.2f}',
    ]  # fmt: skip


def summary_row(wrong: float) -> list[object]:
    accuracies, seconds = zip(*(measured(task, wrong) for task in TASKS.values()), strict=True)
    every = [accuracy for task in accuracies for accuracy in task]
    return [
        len(TASKS), f'{wrong:.0%}', f'{min(map(median, accuracies)):.3f}',
        f'{sum(accuracy >= 0.9 for accuracy in every)} of {len(every)}',
        f'{max(map(median, seconds)):.2f}',
    ]  # fmt: skip


def peer_row(name: str, task: Task) -> list[object]:
    ours = 1 - mean(measured(task, 0)[0][: len(PEER_SEEDS)])
    peers = peer_cell(edsm, 'aalpy', task), peer_cell(dfa_identify, 'dfa_identify', task)
    return [name, f'{ours:.1%}', *peers]


def growth_row(name: str, wrong: float) -> list[object]:
    samples = (
        sample(TASKS[name]._replace(successes=n, failures=n), 0, wrong) for n in (500, 5000)
    )
    few, many = (cpu_seconds(lambda seen=seen: rm_learning.infer(seen)) for seen, _ in samples)
    return [name, f'{wrong:.0%}', f'{few:.2f}', f'{many:.2f}', f'{many / few:.1f}']


def steps_row(seeds: Sequence[int]) -> list[object]:
    """`jirp` on six subgoals, from nothing and with the machine of 20 wasteful successes."""
    goals = ['scale', 'crate', 'gate', 'printer', 'store', 'van']
    needed: dict[bool, list[float]] = {False: [], True: []}
    for seed, given in product(seeds, needed):
        rng = random.Random(seed)
        demos: list[list[str]] = [[] for _ in range(20)]
        for demo, goal in product(demos, goals):
            demo.extend([*rng.choices([*goals, 'spill'], k=rng.randrange(3)), goal])
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, 'task.json')
            rm_learning.infer([Trace.of(demo, success=True) for demo in demos]).machine.save(path)
            run = rm_learning.train(
                SIX_SUBGOALS, machine=path if given else None, steps=MOST_STEPS, seed=seed,
                eval_every=100, out=False,
            )  # fmt: skip
        needed[given].append(run.summary['steps_to_optimal'] or math.inf)
    without, learnt = map(median, needed.values())
    return [len(seeds), f'{without:,.0f}', f'{learnt:,.0f}', f'{without / learnt:.1f}']


if __name__ == '__main__':
    table(
        ['task', 'successes / failures', 'median accuracy', 'seeds of 20 at 0.9',
         'median with 5% wrong', 'CPU s, clean / 5% wrong'],
        (task_row(*entry) for entry in TASKS.items()),
    )  # fmt: skip
    table(
        ['tasks', 'wrong verdicts', "worst task's median accuracy", 'samples at 0.9 or more',
         "slowest task's CPU s"],
        [summary_row(0), summary_row(0.05)],
    )  # fmt: skip
    table(
        ['new runs judged wrongly', '`infer`', 'AALpy EDSM', 'dfa-identify'],
        (peer_row(*entry) for entry in list(TASKS.items())[:PEER_TASKS]),
    )
    table(
        ['task', 'wrong verdicts', '1,000 runs, CPU s', '10,000 runs', 'ratio'],
        [growth_row('either way', 0), growth_row('hazard', 0.05), growth_row('left open', 0.05)],
    )
    table(
        ['seeds', '`jirp`: median steps to optimal', 'given the machine of 20 successes', 'ratio'],
        [steps_row(SEEDS[:5])],
    )
