# pyrobosim's mobile manipulator, in the worlds of the ROSCon 2024 deliberation workshop.
# `done` is its problem 3. The others:
#   1: snacks_served
#   2: waste0_dumped & waste1_dumped & !dumpster_open
#   4: both 2 and 3
propositions:
  snacks_served: {topic: world, field: 'state.objects[name=snacks0].parent', equals: table_tabletop}
  bread_served:  {topic: world, field: 'state.objects[name=bread0].parent', equals: table_tabletop}
  butter_served: {topic: world, field: 'state.objects[name=butter0].parent', equals: table_tabletop}
  waste0_dumped: {topic: world, field: 'state.objects[name=waste0].parent', equals: dumpster_disposal}
  waste1_dumped: {topic: world, field: 'state.objects[name=waste1].parent', equals: dumpster_disposal}
  fridge_open:   {topic: world, field: 'state.locations[name=fridge].is_open'}
  pantry_open:   {topic: world, field: 'state.locations[name=pantry].is_open'}
  dumpster_open: {topic: world, field: 'state.locations[name=dumpster].is_open'}
  flat:          {topic: world, field: 'state.robots[0].battery_level', below: 0.001}
  done: {when: 'bread_served & butter_served & !fridge_open & !pantry_open', hidden: true}
episode: {ends_on: done | flat}
reward: {proposition: done, window: 0}
observation:
  - {topic: world, field: 'state.robots[0].last_visited_location'}
  - {topic: world, field: 'state.robots[0].manipulated_object'}
  - {topic: world, field: 'state.robots[0].battery_level', bins: [10, 20, 30, 40, 50, 60, 70, 80, 90]}
  - {topic: world, field: 'state.objects[name=snacks0].parent'}
  - {topic: world, field: 'state.objects[name=bread0].parent'}
  - {topic: world, field: 'state.objects[name=butter0].parent'}
  - {topic: world, field: 'state.objects[name=soda0].parent'}
  - {topic: world, field: 'state.objects[name=waste0].parent'}
  - {topic: world, field: 'state.objects[name=waste1].parent'}
  - fridge_open
  - pantry_open
  - dumpster_open
  - {topic: world, field: 'state.locations[name=bin].is_open'}
  - {topic: world, field: 'state.hallways[name=hall_dining_trash].is_open'}
  - {topic: world, field: 'state.hallways[name=hall_closet_dining].is_open'}
actions:
  readings:
    world: {service: request_world_state, type: pyrobosim_msgs/srv/RequestWorldState}
  skills:
    navigate: &skill
      action: execute_action
      type: pyrobosim_msgs/action/ExecuteTaskAction
      success: {field: execution_result.status, equals: 0}  # A failed skill still ends as SUCCEEDED.
      fields: {action: {robot: robot, type: navigate, target_location: $each}, realtime_factor: -1}
      each: [table, desk, fridge, pantry, bin, dumpster, charger, hall_dining_trash, hall_closet_dining]
    pick:
      <<: *skill
      fields: {action: {robot: robot, type: pick, object: $each}}
      each: [snacks0, bread0, butter0, soda0, waste0, waste1]
    just:
      <<: *skill
      fields: {action: {robot: robot, type: $each}}
      each: [place, open, close, detect]
  reset:
    skill: {service: reset_world, type: pyrobosim_msgs/srv/ResetWorld}
    confirm: false
