# All that the learner is told about the mock robot. It has to find out what earns the reward.
propositions:
  at_dock:    {topic: odom, within: {center: [-2.0, 0.0], radius: 0.45, frame: odom}, hysteresis: 0.1}
  at_kitchen: {topic: odom, within: {center: [-0.6, 1.9], radius: 0.45, frame: odom}, hysteresis: 0.1}
  at_shelf:   {topic: odom, within: {center: [1.6, 1.2], radius: 0.45, frame: odom}, hysteresis: 0.1}
  at_lab:     {topic: odom, within: {center: [1.6, -1.2], radius: 0.45, frame: odom}, hysteresis: 0.1}
  at_desk:    {topic: odom, within: {center: [-0.6, -1.9], radius: 0.45, frame: odom}, hysteresis: 0.1}
  near_wall:  {topic: scan, below: 0.3}
  low_power:  {topic: battery_state, field: percentage, below: 0.1, hysteresis: 0.05}
episode: {ends_on: at_dock}
reward: {topic: reward}
observation: [at_dock, at_kitchen, at_shelf, at_lab, at_desk]
actions:
  goals: {dock: at_dock, kitchen: at_kitchen, shelf: at_shelf, lab: at_lab, desk: at_desk}
  reset: {goal: dock, confirm: false}
