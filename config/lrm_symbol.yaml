# Every node takes the same parameters; docs/ros.md lists them. Unset ones keep their defaults.
/**:
  ros__parameters:
    world: symbol
    method: lrm
