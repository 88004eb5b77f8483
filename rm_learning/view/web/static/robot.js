// What a graph is doing now, and the buttons that give it orders.

class RobotPanel {
  /** `order(name, caption, ticket)` sends one. The server says which buttons there are. */
  constructor(order) {
    this.order = order;
    for (const id of ['pause', 'disable']) byId(id).onclick = () => order(id, byId(id).textContent);
    // A key that is held down must not press a button again.
    byId('robot').onkeydown = (event) => {
      if (event.repeat && ['Enter', ' '].includes(event.key)) event.preventDefault();
    };
  }

  /** `standing` is the state of the machine on show, and what the episode still needs. */
  show(robot, standing, machine) {
    this.robot = robot;
    byId('robot').hidden = false;
    byId('robot').classList.toggle('lost', Boolean(robot.lost) && robot.heard);
    const idle = robot.heard ? 'watching: this graph drives no robot' : 'no graph yet';
    const working = robot.status.startsWith('enabled');
    setText('status', robot.status || idle);
    byId('status').className = working ? 'good' : robot.status.startsWith('paused') ? 'doubt' : robot.status ? 'bad' : 'plain';
    setFacts('now', [
      ...(robot.has_robot ? [['Skill', robot.skill || 'none']] : []),
      ['State', standing ? this.stateName(standing[0], machine) : 'unknown'],
      ['Episode', robot.steps === null ? 'none' : [counted(robot.steps, 'step'), standing?.[1]].filter(Boolean).join(', ')],
      ...(robot.job === null ? [] : [['Last job', robot.job || 'none']]),
    ]);
    setChildren(byId('problems'), robot.problems.map((problem) => make('li', {}, problem)));
    const buttons = (skills) => robot.orders
      .filter(([name]) => name.startsWith('skill ') === skills)
      .map((order) => this.button(...order));
    setChildren(byId('motion'), buttons(false));
    setChildren(byId('skills'), buttons(true));
    setText('motion-hint', robot.has_robot && !robot.may_move ? 'This page can only stop the robot. To enable it here, start with --allow-motion.' : '');
    setTable('detectors', robot.detectors.length ? [['Name', 'Holds', 'Value', 'Age'], ...robot.detectors.map(this.detector)] : [[], ['None is in sight.']]);
    const steps = robot.recent.map(([step, label]) => make('li', {}, make('span', { class: 'quiet' }, `${step} `), label.join(', ') || 'no event'));
    setChildren(byId('recent'), steps.length ? steps : [make('li', { class: 'quiet' }, 'None yet.')]);
  }

  stateName(state, { states }) {
    return `${states[state] ? `${state}: ${states[state].name}` : state} (ringed in the machine)`;
  }

  button(name, caption, offered) {
    const ready = offered && !this.robot.lost;
    return button(caption, {
      'data-key': name,
      'aria-disabled': !ready,
      onclick: ({ detail }) => ready && detail < 2 && this.order(name, caption, this.robot.ticket),
    });
  }

  detector({ name, topic, holds, value, age, problem }) {
    const [word, kind] = problem ? ['stale', 'bad'] : holds === null ? ['unknown', 'doubt'] : holds ? ['yes', 'good'] : ['no', ''];
    return [
      make('span', { title: `${name}, from ${topic}` }, name),
      make('span', { class: `badge ${kind}`, title: problem }, word),
      value,
      age === null ? 'never' : `${age.toFixed(1)} s`,
    ];
  }
}
