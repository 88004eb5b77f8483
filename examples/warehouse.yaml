# Collect a parcel, have it scanned, and bring it to the dock. Spills cost a little, and the
# forklift lane ends the episode. Try it with: rm-learning train examples/warehouse.yaml
map: |
  ###########
  #S..#...p.#
  #.#.#.###.#
  #.#.~...#.#
  #.###.#.~.#
  #S..x.#s#.#
  ###.#.###.#
  #d........#
  ###########
legend:
  p: parcel
  s: scanner
  d: dock
  x: forklift
  '~': spill
slip: 0.05
flicker: {radio: 0.1}
sequence: [parcel, scanner, dock]
events:
  - {when: forklift, reward: -1, ends: true}
  - {when: spill, reward: -0.01}
episode_steps: 300
