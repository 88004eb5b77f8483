# One episode that goes round for the whole run.
map_file: depot.txt
legend: {a: crate, b: scale, c: printer, d: gate, e: store, f: van, x: spill}
slip: 0.1
sequence: [scale, store, van]
repeat: true
episode_steps: 20000
