// One episode along time: a lane for the machine's state, each proposition, and the rewards.

const LANE = 18;
const MOST_LANES = 30;

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'));
  return new Response(stream).json();
}

class Timeline {
  constructor(light) {
    this.light = light;
    byId('step').oninput = () => this.moveTo(byId('step').valueAsNumber);
    byId('earlier').onclick = () => this.jump(-1);
    byId('later').onclick = () => this.jump(1);
    byId('zoom-in').onclick = () => this.zoom(0.4);
    byId('zoom-out').onclick = () => this.zoom(2.5);
    byId('zoom-all').onclick = () => this.zoom(Infinity);
  }

  /** `judgement` is what `machine` makes of `episode`. Both are missing if there is no machine. */
  async show(episode, machine, judgement, actions) {
    const key = (this.key = episode && [episode.name, episode.steps, machine?.fingerprint].join());
    const [steps, moves] = episode
      ? await Promise.all([unpack(episode.steps), judgement && unpack(judgement.moves)])
      : [];
    if (key !== this.key) return;
    const kept = key && key === this.drawn;
    const stayed = episode?.name === this.episode?.name && this.step < this.episode?.length - 1;
    Object.assign(this, { episode, machine, judgement, actions, steps, moves, drawn: key });
    const empty = !episode?.length;
    byId('chosen').hidden = byId('zooms').hidden = empty;
    setText('episode-name', episode?.name ?? 'Timeline');
    setText('no-timeline', !episode ? 'Choose an episode to follow it step by step.' : empty ? 'Nothing happened in this episode.' : '');
    setText('misfit', judgement?.misfit ? `Misfit: ${judgement.misfit}.` : '');
    if (empty) return this.light({ lit: null, taken: null });
    if (!kept) this.draw();
    this.moveTo(stayed ? Math.min(this.step, episode.length - 1) : judgement?.mispaid ?? episode.length - 1);
  }

  /** What step `step` does: its edge, the state after it, what it pays, the standing and its hue. */
  move(step) {
    return this.machine.moves[this.moves[step + 1]];
  }

  draw() {
    const { steps, episode, machine } = this;
    // Step n spans x[n] to x[n + 1].
    const x = steps.seconds.length ? [...steps.seconds] : steps.label.map((_, at) => at);
    const span = x.at(-1) - x[0]; // The last step often decides, so it is never too thin to see.
    x.push(x.at(-1) + (steps.seconds.length ? span / 25 || 1 : Math.max(1, span / 80)));
    this.x = x;
    const read = new Set(machine?.propositions);
    const order = [...steps.names.keys()].sort((a, b) => read.has(steps.names[b]) - read.has(steps.names[a]));
    this.lanes = new Map(order.slice(0, MOST_LANES).map((name, lane) => [name, lane + (machine ? 1 : 0)]));
    const names = [...this.lanes.keys()].map((name) => steps.names[name]);
    this.names = [...(machine ? ['state'] : []), ...names, ...(episode.reward === null ? [] : ['reward'])];
    byId('lane-names').replaceChildren(...this.names.map((name, at) => {
      const own = at >= Boolean(machine) && at < names.length + Boolean(machine);
      return make('div', { title: name }, own ? name : make('i', {}, name));
    }));
    const more = order.length - names.length;
    setText('timeline-hint', 'Move along it, or use the slider. Drag across it to zoom.'
      + (steps.seconds.length ? ' A bar lasts until the next step.' : '')
      + (more ? ` There is no lane for ${counted(more, 'more proposition')}.` : ''));
    byId('step').max = episode.length - 1;
    this.plot?.destroy();
    const timed = steps.seconds.length > 0;
    this.plot = fittedPlot(byId('lane-plot'), {
      height: Math.max(1, this.names.length) * LANE + 26,
      padding: [0, 24, 0, 10],
      legend: { show: false },
      cursor: { x: false, y: false, points: { show: false } },
      scales: { x: { time: false, range: (_, low, high) => [low, high] }, y: { range: [0, 1] } },
      axes: [
        { ...AXIS, size: 26, ...(timed ? { values: (_, ticks) => ticks.map((t) => `${t} s`) } : { incrs: WHOLE_TICKS }) },
        { show: false },
      ],
      series: [{}, { paths: () => null, points: { show: false } }],
      hooks: { draw: [(plot) => this.paint(plot)] },
    }, [[x[0], x.at(-1)], [0, 0]]);
    this.playhead = this.plot.over.appendChild(make('div', { id: 'playhead' }));
    this.plot.over.onpointermove = this.plot.over.onpointerdown = (event) => {
      const left = event.clientX - this.plot.over.getBoundingClientRect().left;
      this.moveTo(this.stepAt(this.plot.posToVal(left, 'x')));
    };
  }

  stepAt(value) {
    let [low, high] = [0, this.episode.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      [low, high] = this.x[middle] <= value ? [middle, high] : [low, middle - 1];
    }
    return low;
  }

  /** Steps that share a pixel and a colour are painted once, so a long episode costs little. */
  paint(plot) {
    const { ctx, bbox } = plot;
    const { min, max } = plot.scales.x;
    const ratio = uPlot.pxRatio;
    const pixel = (at) => Math.round(Math.min(1, Math.max(0, (this.x[at] - min) / (max - min))) * bbox.width);
    const painted = [];
    const bar = (lane, from, to, colour) => {
      if (painted[lane]?.to >= to && painted[lane].colour === colour) return;
      painted[lane] = { to, colour };
      ctx.fillStyle = colour;
      ctx.fillRect(bbox.left + from, bbox.top + (lane * LANE + 3) * ratio, to - from, (LANE - 6) * ratio);
    };
    const colours = this.machine?.moves.map((move) => tint(move[4]));
    ctx.save();
    this.names.forEach((_, lane) => bar(lane, 0, bbox.width, '#8494aa1c'));
    for (let at = this.stepAt(min), last = this.stepAt(max); at <= last; at++) {
      const from = pixel(at);
      const to = Math.max(pixel(at + 1), from + 2 * ratio);
      if (colours) bar(0, from, to, colours[this.moves[at + 1]]);
      for (const name of this.steps.labels[this.steps.label[at]]) {
        if (this.lanes.has(name)) bar(this.lanes.get(name), from, to, '#3d6fb0');
      }
      const reward = this.steps.rewards[at];
      if (reward) bar(this.names.length - 1, from, to, reward > 0 ? '#17733a' : '#c0262d');
    }
    const mispaid = this.judgement?.mispaid;
    if (Number.isInteger(mispaid) && this.x[mispaid + 1] > min && this.x[mispaid] < max) {
      ctx.fillStyle = '#ffb00070';
      ctx.fillRect(bbox.left + pixel(mispaid), bbox.top, Math.max(3 * ratio, pixel(mispaid + 1) - pixel(mispaid)), bbox.height);
    }
    ctx.restore();
    this.placePlayhead();
  }

  middleOf(step) {
    return step < 0 ? this.x[0] : (this.x[step] + this.x[step + 1]) / 2;
  }

  placePlayhead() {
    const { min, max } = this.plot.scales.x;
    const [from, to] = [this.x[Math.max(0, this.step)], this.x[this.step + 1]];
    const share = ((Math.max(from, min) + Math.min(to, max)) / 2 - min) / (max - min);
    this.playhead.hidden = to < min || from > max;
    this.playhead.style.left = `${100 * share}%`;
  }

  /** Step -1 is the start. */
  moveTo(step) {
    const { steps, machine } = this;
    this.step = byId('step').value = step;
    const facts = ['Before the first step'];
    if (step >= 0) {
      const time = steps.seconds.length ? `${steps.seconds[step]} s` : steps.times[step];
      const label = steps.labels[steps.label[step]].map((name) => steps.names[name]).join(', ');
      facts[0] = `Step ${step}${time ? ` at ${time}` : ''}: ${label || 'no event'}`;
      if (steps.actions.length) facts.push(`after ${this.actions[steps.actions[step]] ?? `action ${steps.actions[step]}`}`);
      if (this.episode.reward !== null) facts.push(`reward ${brief(steps.rewards[step] ?? 0)}`);
    }
    const [taken, lit, pays, standing] = machine ? this.move(step) : [];
    if (pays || step === this.judgement?.mispaid) facts.push(`the machine pays ${brief(pays)}`);
    const final = step === this.episode.length - 1 && this.judgement?.told;
    setText('standing', machine ? final || standing || `in state ${lit}` : '');
    setText('moment', facts.join(' \u00b7 '));
    byId('step').setAttribute('aria-valuetext', facts[0]);
    this.light({ lit, taken });
    const { min, max } = this.plot.scales.x;
    if (min !== null && (this.x[step + 1] < min || this.x[Math.max(0, step)] > max)) this.zoom(1);
    this.placePlayhead();
  }

  /** To the next step in this direction that takes an edge, or without a machine has a new label. */
  jump(direction) {
    const { label } = this.steps;
    const matters = (at) => (this.machine ? this.move(at)[0] >= 0 : label[at] !== label[at - 1]);
    let step = this.step + direction;
    while (step >= 0 && step < label.length - 1 && !matters(step)) step += direction;
    this.moveTo(Math.max(-1, Math.min(step, label.length - 1)));
  }

  /** Widen the view by `factor`, around the chosen step. */
  zoom(factor) {
    const [first, last] = [this.x[0], this.x.at(-1)];
    const { min, max } = this.plot.scales.x;
    const span = Math.min(last - first, Math.max((max - min) * factor, this.steps.seconds.length ? 0.01 : 4));
    const from = Math.max(first, Math.min(this.middleOf(this.step) - span / 2, last - span));
    this.plot.setScale('x', { min: from, max: from + span });
  }
}
