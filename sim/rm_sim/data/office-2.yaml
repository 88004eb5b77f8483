# Go to the office, bring coffee back to it, then fetch the mail.
map_file: office.txt
legend: {a: a, b: b, c: c, m: mail, f: coffee, o: office}
gamma: 0.9
slip: 0.1
sequence: [office, coffee, office, mail]
