# Take wood to a workbench.
map_file: craft.txt
legend: {w: wood, t: toolshed, b: workbench, f: factory, i: iron}
gamma: 0.9
theme: outdoors
slip: 0.1
episode_steps: 400
default_steps: 15000
sequence: [wood, workbench]
