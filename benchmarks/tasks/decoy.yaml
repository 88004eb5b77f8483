# The scale is near, pays a little and ends the episode. The long way pays more.
map_file: depot.txt
legend: {a: crate, b: scale, c: printer, d: gate, e: store, f: van, x: spill}
slip: 0.1
events: [{when: scale, reward: 0.1, ends: true}]
edges:
  - {from: 0, when: gate, to: 1}
  - {from: 1, when: van, to: 2}
  - {from: 2, when: store, to: 2, reward: 20, ends: true}
