# Every node takes the same parameters; `rm-learning settings --ros` lists them.
/**:
  ros__parameters:
    world: office-1
    method: jirp
