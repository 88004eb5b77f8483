# Every node takes the same parameters; docs/robot-interface.md lists them.
/**:
  ros__parameters:
    graph: teach
