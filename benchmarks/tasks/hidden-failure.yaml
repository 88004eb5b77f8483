# The gate before the printer spoils the episode, and nothing shows it.
map_file: depot.txt
legend: {a: crate, b: scale, c: printer, d: gate, e: store, f: van, x: spill}
slip: 0.1
episode_steps: 300
edges:
  - {from: 0, when: printer, to: 1}
  - {from: 0, when: gate, to: 3}
  - {from: 1, when: gate, to: 2}
  - {from: 2, when: van, to: 2, reward: 1, ends: true}
