# Any floor cell can be the start.
map_file: depot.txt
legend: {a: crate, b: scale, c: printer, d: gate, e: store, f: van, x: spill}
slip: 0.1
start: ['.', S]
sequence: [store, crate, van]
