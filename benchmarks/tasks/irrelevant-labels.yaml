# Labels mix what matters with colours and with propositions that hold at random.
map_file: depot.txt
legend: {a: [crate, red], b: [scale, blue], c: [printer, blue], d: [gate, red], e: store, f: [van, red], x: blue}
slip: 0.1
flicker: {horn: 0.2, sun: 0.5, rain: 0.05}
sequence: [scale, printer, gate]
