# A spill ends the episode.
map_file: depot.txt
legend: {a: crate, b: scale, c: printer, d: gate, e: store, f: van, x: spill}
slip: 0.05
events: [{when: spill, ends: true}]
sequence: [printer, store, gate]
