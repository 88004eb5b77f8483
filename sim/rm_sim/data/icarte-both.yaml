# Take coffee and the mail, fetched in either order, to the office.
map_file: icarte.txt
legend: {a: a, b: b, c: c, d: d, m: mail, f: coffee, o: office, '*': plant}
gamma: 0.9
events: [{when: plant, ends: true}]
edges:
  - {from: 0, when: mail, to: 1}
  - {from: 0, when: coffee, to: 2}
  - {from: 1, when: coffee, to: 3}
  - {from: 2, when: mail, to: 3}
  - {from: 3, when: office, to: 3, reward: 1, ends: true}
