# Three rewards, a penalty, and a cost for each step.
map_file: depot.txt
legend: {a: crate, b: scale, c: printer, d: gate, e: store, f: van, x: spill}
slip: 0.1
step_reward: -0.01
events: [{when: spill, reward: -2}]
edges:
  - {from: 0, when: printer, to: 1, reward: 0.5}
  - {from: 1, when: crate, to: 2, reward: 1}
  - {from: 2, when: gate, to: 2, reward: 5, ends: true}
