# Every node takes the same parameters; `rm-learning settings --ros` lists them.
/**:
  ros__parameters:
    graph: practice
    detectors: package://rm_learning/config/detectors/mock_robot.yaml
    steps: 300
    episode_limit: 20
    use_sim_time: true
    mock_speed: 40
    watchdog: 10  # Nothing real moves, and the computer may be busy.
    world: rm_sim.robot.twin:make  # Scores the policy; the learner never sees it.
    eval_every: 1
