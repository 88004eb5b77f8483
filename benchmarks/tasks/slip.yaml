# Slip on one step in five.
map_file: depot.txt
legend: {a: crate, b: scale, c: printer, d: gate, e: store, f: van, x: spill}
slip: 0.2
sequence: [crate, scale, van]
