# Take wood to a toolshed. Reaching a toolshed first spoils the episode.
map_file: craft.txt
legend: {w: wood, t: toolshed, b: workbench, f: factory, i: iron}
gamma: 0.9
theme: outdoors
slip: 0.1
episode_steps: 400
default_steps: 15000
edges:
  - {from: 0, when: wood, to: 1}
  - {from: 0, when: toolshed, to: 2}
  - {from: 1, when: toolshed, to: 1, reward: 1, ends: true}
