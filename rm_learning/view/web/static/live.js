// The live page: its document comes from the server, which also takes verdicts and orders.

const FROM_VERDICTS = 'Inferred from verdicts';
const ANSWER_SHOWN = 6000;

class LivePage extends Page {
  constructor() {
    super();
    this.newestFirst = false;
    this.server = new Server((view) => this.hear(view), () => this.lose());
    this.panel = new RobotPanel((order, caption, ticket) => this.order(order, caption, ticket));
    byId('stops').hidden = byId('link').hidden = false;
    this.warn('connecting', '');
  }

  hear(view) {
    this.view = view;
    const problem = view.problem && `This page is not up to date: ${view.problem}`;
    this.warn(view.robot?.lost ? 'no graph' : problem ? 'stuck' : 'live', view.robot?.lost || problem);
    byId('stops').classList.toggle('idle', !view.robot?.has_robot);
    setText('saving', !view.outcomes ? '' : view.busy ? 'Saved. Working out the machine\u2026' : `\u2713 and \u2717 are saved at once, in ${view.outcomes}.`);
    this.showRobot();
    if (view.version !== this.version) this.refresh();
    else if (!view.busy && this.list.pending.size) {
      this.list.pending.clear();
      this.list.draw();
    }
  }

  lose() {
    const robot = this.view?.robot;
    const lost = 'The connection to rm-learning view is lost. This page is out of date'
      + (robot ? ', and its buttons do not reach the robot.' : '.');
    this.warn('no connection', lost);
    if (robot) robot.lost = lost;
    this.showRobot();
  }

  warn(state, alarm) {
    setText('link', state);
    byId('link').className = `badge ${state === 'live' ? 'good' : 'bad'}`;
    setText('alarm', alarm);
    byId('alarm').hidden = !alarm;
  }

  showRobot() {
    if (!this.view?.robot) return;
    const { robot } = this.view;
    const standing = robot.standings[this.machine?.fingerprint];
    this.panel.show(robot, standing, this.machine);
    this.drawing.mark({ now: robot.lost ? null : standing?.[0] });
  }

  async refresh() {
    if (this.fetching) return;
    const { version, outcomes, robot } = this.view;
    this.fetching = true;
    const shown = await this.server.document().catch(() => null);
    this.fetching = false;
    if (!shown) return;
    this.version = version;
    this.list.mark = outcomes ? (name, verdict) => this.mark(name, verdict) : null;
    this.newestFirst = shown.grows;
    if (!robot) this.chosen ??= shown.episodes.at(shown.grows ? -1 : 0)?.name;
    if (!robot && shown.grows && this.chosen === this.document?.episodes.at(-1)?.name) {
      this.chosen = shown.episodes.at(-1)?.name; // It keeps to the latest episode.
    }
    this.show(shown);
    byId('history').hidden = !shown.hypotheses.length;
    setChildren(byId('hypotheses'), shown.hypotheses.map((line) => make('li', {}, line)));
    this.showRobot();
  }

  async mark(name, verdict) {
    const { done, text } = await this.server.ask('mark', { name, verdict });
    if (!done) return this.say(`Not saved: ${text}`, false);
    this.wanted = FROM_VERDICTS;
    this.list.pending.set(name, verdict);
    this.list.draw();
  }

  async order(order, caption, ticket) {
    const { done, text } = await this.server.ask('order', { order, ticket });
    this.say(done ? text && `${caption}: ${text}` : `\u201c${caption}\u201d was not carried out: ${text}`, done);
  }

  say(text, good) {
    setText('answer', text);
    byId('answer').className = good ? 'good' : 'bad';
    byId('answer').hidden = !text;
    clearTimeout(this.saying);
    this.saying = setTimeout(() => { byId('answer').hidden = true; }, ANSWER_SHOWN * (good ? 0.5 : 2));
  }
}

const page = new LivePage();
