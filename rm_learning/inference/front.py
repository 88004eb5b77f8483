"""Infer a small machine by SAT over the prefixes that a candidate gets wrong."""

from itertools import combinations, product

from pysat.card import ITotalizer
from pysat.formula import IDPool
from pysat.solvers import Glucose4

from rm_learning.inference.encoding import label_order
from rm_learning.inference.result import InferenceResult, Misfit
from rm_learning.machine import Outcome, RewardMachine, from_table


def infer(
    traces,
    *,
    method='jirp',
    strict=False,
    search='auto',
    time_limit=10.0,
    effort=1.0,
    seed=0,
    max_states=None,
    start=None,
    rivals=0,
    progress=None,
):
    """The sparsest of the smallest machines that fit `traces` and ignore the empty label."""
    if method.startswith('lrm'):
        from rm_learning.inference.lrm import infer_memory

        return infer_memory(
            traces, method=method, max_states=max_states, time_limit=time_limit, seed=seed
        )
    words = [[s for s in zip(t.labels, t.rewards) if s[0] or s[1]] for t in traces]
    found = next(filter(None, (_solve(words, k) for k in range(1, (max_states or 7) + 1))), [])
    machine = found[-1] if found else start or RewardMachine()
    misfits = tuple(
        Misfit(e, s) for e, t in enumerate(traces) if (s := machine.first_misfit(t)) is not None
    )
    return InferenceResult(machine, 1, not misfits, misfits, rivals=tuple(found[-2::-1][:rivals]))


def _solve(words, k):
    labels = sorted({a for w in words for a, _ in w}, key=label_order)
    values = sorted({0.0} | {r for w in words for _, r in w})
    v, states, tree, found = IDPool().id, range(k), {}, []
    cells = list(product(states, labels))
    with Glucose4() as solver:
        for p, a in cells:
            for group in [v(('d', p, a, q)) for q in states], [v(('o', p, a, r)) for r in values]:
                solver.add_clause(group)
                solver.append_formula([-x, -y] for x, y in combinations(group, 2))
        solver.add_clause([v(('x', 0, 0))])
        costs = [-v(('d', p, a, p)) for p, a in cells] + [-v(('o', p, a, 0.0)) for p, a in cells]
        total = ITotalizer(costs, len(costs), 1 << 18) if costs else None
        solver.append_formula(total.cnf.clauses if total else [])
        solver.conf_budget(5000)
        while solver.solve_limited():
            model = solver.get_model()
            table = [{} for _ in states]
            for p, a in cells:
                table[p][a] = Outcome(
                    next(q for q in states if model[v(('d', p, a, q)) - 1] > 0),
                    next(r for r in values if model[v(('o', p, a, r)) - 1] > 0),
                )
            wrong = []
            for w in words:
                p = 0
                for i, (a, r) in enumerate(w):
                    p, paid, _ = table[p][a]
                    if paid != r:
                        wrong.append(w[: i + 1])
                        break
            if not wrong:
                found.append(from_table(table))
                cost = sum(model[abs(c) - 1] == c for c in costs)
                if not cost:
                    break
                solver.add_clause([-total.rhs[cost - 1]])
                continue
            node = 0
            for a, r in min(wrong, key=len):
                if (node, a, r) not in tree:
                    child = tree[node, a, r] = len(tree) + 1
                    for p in states:
                        x = -v(('x', node, p))
                        solver.add_clause([x, v(('o', p, a, r))])
                        for q in states:
                            solver.add_clause([x, -v(('d', p, a, q)), v(('x', child, q))])
                node = tree[node, a, r]
    return found
