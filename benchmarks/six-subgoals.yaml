# Six subgoals in order, paid only at the end.
map_file: tasks/depot.txt
legend: {a: crate, b: scale, c: printer, d: gate, e: store, f: van, x: spill}
sequence: [scale, crate, gate, printer, store, van]
