# Take the mail to the office, then go to place c.
map_file: office.txt
legend: {a: a, b: b, c: c, m: mail, f: coffee, o: office}
gamma: 0.9
slip: 0.1
sequence: [mail, office, c]
