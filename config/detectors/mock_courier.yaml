# The mock robot with its gripper and door. The job is to take the parcel to the lab.
propositions:
  at_dock:    {topic: odom, within: {center: [-2.0, 0.0], radius: 0.45, frame: odom}, hysteresis: 0.1}
  at_kitchen: {topic: odom, within: {center: [-0.6, 1.9], radius: 0.45, frame: odom}, hysteresis: 0.1}
  at_shelf:   {topic: odom, within: {center: [1.6, 1.2], radius: 0.45, frame: odom}, hysteresis: 0.1}
  at_lab:     {topic: odom, within: {center: [1.6, -1.2], radius: 0.45, frame: odom}, hysteresis: 0.1}
  holding:    {topic: gripper/holding}
  door_open:  {topic: door/is_open}
  delivered:  {topic: parcel, field: message, equals: lab}
episode: {ends_on: delivered}
reward: {proposition: delivered}
step: {settle: 0.2}
observation: [at_dock, at_kitchen, at_shelf, at_lab, holding, door_open, {topic: parcel, field: message}]
actions:
  goals: {dock: at_dock, kitchen: at_kitchen, shelf: at_shelf, lab: at_lab}
  skills:
    gripper: {service: gripper/$each, type: std_srvs/Trigger, each: [pick, place]}
    press: {topic: door/button, type: std_msgs/Empty, requires: at_kitchen}
  readings:
    parcel: {service: find_parcel, type: std_srvs/Trigger}
  reset:
    skill: {service: reset_room, type: std_srvs/Trigger}
    confirm: false
