// The task in words, and the machine as Graphviz has placed it.

const SMALLEST_SCALE = 0.6; // Below this, text cannot be read, so the drawing scrolls.
const EASY_SCALE = 0.75; // Above this the wide layout is kept, as it leaves the timeline in sight.
const MOST_TAB_STOPS = 40; // With more edges, the keyboard reaches them by the list of edges.
const PADDING = 8;

class MachineView {
  constructor(chooseEdge) {
    this.chooseEdge = chooseEdge;
    this.place = byId('drawing');
    this.marks = {};
    byId('smaller').onclick = () => this.resize(this.scale / 1.3);
    byId('larger').onclick = () => this.resize(this.scale * 1.3);
    byId('fit').onclick = () => this.resize(this.fitOf(this.layout));
    let width = null;
    new ResizeObserver(() => {
      if (width !== (width = byId('machine').clientWidth) && this.machine) this.draw();
    }).observe(byId('machine'));
  }

  show(machine, whyNone) {
    const same = machine && machine.fingerprint === this.machine?.fingerprint;
    this.machine = machine;
    const wordless = !machine ? whyNone
      : machine.is_task ? 'The machine is too large to put into words.'
        : 'This machine pays nothing, so it states no task.';
    const sentences = machine?.task.map((sentence) => make('li', {}, sentence)) ?? [];
    setChildren(byId('task'), sentences.length ? sentences : [make('li', { class: 'empty' }, wordless)]);
    setNotes('doubts', machine?.notes ?? [], 'open point');
    if (!same) this.draw();
  }

  fitOf({ size }) {
    const room = [this.place.clientWidth, parseFloat(getComputedStyle(this.place).maxHeight)];
    return Math.min(1.15, ...room.map((length, axis) => (length - 2) / (size[axis] + 2 * PADDING)));
  }

  draw() {
    const { machine, place } = this;
    place.hidden = byId('drawing-tools').hidden = !machine;
    place.replaceChildren();
    this.svg = null;
    if (!machine) return;
    const size = `${counted(machine.states.length, 'state')}, ${counted(machine.edges.length, 'edge')}.`;
    setText('drawing-hint', size);
    if (!machine.layouts.length) {
      place.append(make('p', { class: 'empty' }, 'It is too large to draw. The list of edges has them all.'));
      return;
    }
    const cramped = (wide, tall) => this.fitOf(wide) < Math.min(EASY_SCALE, this.fitOf(tall) / 1.15);
    const layout = machine.layouts.reduce((wide, tall) => (cramped(wide, tall) ? tall : wide));
    const crowded = machine.layouts.length === 1;
    const hint = crowded ? 'Point at an edge to read it.' : 'Choose an edge to list its episodes.';
    if (crowded || machine.edges.some((edge) => edge.episodes)) setText('drawing-hint', `${size} ${hint}`);
    this.layout = layout;
    this.svg = makeSvg(
      'svg',
      {
        viewBox: [-PADDING, -PADDING, ...layout.size.map((length) => length + 2 * PADDING)].join(' '),
        class: crowded ? 'crowded' : '',
      },
      ...layout.arrows.map((arrow) => this.arrow(arrow)),
      ...layout.nodes.map((node) => this.node(node)),
    );
    place.append(this.svg);
    this.resize(Math.max(SMALLEST_SCALE, this.fitOf(layout)));
    this.reveal(this.svg.querySelector('.start'));
    place.classList.toggle('framed', this.scale > this.fitOf(layout));
    const marks = this.marks;
    this.marks = {};
    this.mark(marks);
  }

  resize(scale) {
    if (!this.svg) return;
    this.scale = Math.min(3, Math.max(0.02, scale));
    const { width, height } = this.svg.viewBox.baseVal;
    this.svg.setAttribute('width', width * this.scale);
    this.svg.setAttribute('height', height * this.scale);
  }

  node({ state, at: [x, y], size: [width, height] }) {
    const known = this.machine.states[state];
    return makeSvg(
      'g',
      { class: `state ${known ? '' : state}`, 'data-state': state, style: known ? `--hue: ${known.hue}` : null },
      known ? makeSvg('title', {}, known.needs) : null,
      makeSvg('rect', { x: x - width / 2, y: y - height / 2, width, height, rx: known ? 8 : width }),
      makeSvg('text', { x, y }, known ? `${state}: ${known.name}` : state === 'end' ? 'end' : ''),
    );
  }

  arrow({ edge, bends, tip, caption, at }) {
    const d = `M${bends[0]}C${bends.slice(1).join(' ')}`;
    const [x, y] = bends.at(-1);
    const [across, down] = [(tip[1] - y) * 0.4, (x - tip[0]) * 0.4];
    const head = [tip, [x + across, y + down], [x - across, y - down]].join(' ');
    const shapes = [makeSvg('path', { d }), makeSvg('polygon', { points: head })];
    if (edge === null) return makeSvg('g', { class: 'arrow' }, ...shapes);
    const { text, pays } = this.machine.edges[edge];
    const choose = (event) => {
      if (event.type === 'keydown' && !['Enter', ' '].includes(event.key)) return;
      event.preventDefault();
      this.chooseEdge(edge === this.marks.chosen ? null : edge);
    };
    return makeSvg(
      'g',
      {
        class: `arrow ${pays > 0 ? 'pays' : pays < 0 ? 'costs' : ''}`,
        'data-edge': edge,
        role: 'button',
        tabindex: this.machine.edges.length > MOST_TAB_STOPS ? null : 0,
        'aria-label': text,
        onclick: choose,
        onkeydown: choose,
      },
      makeSvg('title', {}, text),
      makeSvg('path', { d, class: 'grip' }),
      ...shapes,
      at && makeSvg('text', { x: at[0], y: at[1] }, caption),
    );
  }

  /** `lit` and `taken` are the timeline's state and edge, `now` is the robot's state. */
  mark(changes) {
    const before = this.marks;
    const { lit, taken, now, chosen } = (this.marks = { ...before, ...changes });
    if (!this.svg || Object.keys(changes).every((key) => changes[key] === before[key])) return;
    for (const node of this.svg.querySelectorAll('.state')) {
      node.classList.toggle('lit', node.dataset.state === String(lit));
      node.classList.toggle('now', node.dataset.state === String(now));
    }
    for (const arrow of this.svg.querySelectorAll('[data-edge]')) {
      arrow.classList.toggle('lit', arrow.dataset.edge === String(taken));
      arrow.setAttribute('aria-pressed', arrow.dataset.edge === String(chosen));
    }
    if (lit !== before.lit) this.reveal(this.svg.querySelector('.state.lit'));
    else if (now !== before.now) this.reveal(this.svg.querySelector('.state.now'));
  }

  /** Scroll the drawing, but not the page, to a state that is out of sight. */
  reveal(node) {
    if (!node) return;
    const [its, room] = [node, this.place].map((element) => element.getBoundingClientRect());
    if (its.left < room.left || its.right > room.right || its.top < room.top || its.bottom > room.bottom) {
      this.place.scrollBy(its.x - room.x + (its.width - room.width) / 2, its.y - room.y + (its.height - room.height) / 2);
    }
  }
}
