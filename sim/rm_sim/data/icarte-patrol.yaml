# Visit a, b, c and d in turn without stepping on a plant.
map_file: icarte.txt
legend: {a: a, b: b, c: c, d: d, m: mail, f: coffee, o: office, '*': plant}
gamma: 0.9
events: [{when: plant, ends: true}]
sequence: [a, b, c, d]
