// The page as a whole: its document, and which machine, edge and episode are chosen.

class Page {
  constructor() {
    this.edge = this.chosen = null;
    this.curves = new Curves();
    this.list = new EpisodeList(this);
    this.drawing = new MachineView((edge) => this.chooseEdge(edge));
    this.timeline = new Timeline((marks) => this.drawing.mark(marks));
    byId('machines').onchange = ({ target }) => this.chooseMachine(target.value);
  }

  /** Show a document, and keep what the reader has chosen in the one before. */
  show(shown) {
    this.document = shown;
    document.title = `${shown.title} \u00b7 rm_learning`;
    document.querySelector('main').classList.toggle('sweep', shown.table.length > 0);
    setText('title', shown.title);
    setText('summary', shown.summary);
    setFacts('facts', Object.entries(shown.facts));
    setNotes('notes', shown.notes, 'warning');
    byId('results').hidden = !shown.table.length;
    setTable('table', shown.table);
    this.chooseMachine(this.wanted);
    this.curves.show(shown.charts);
  }

  chooseMachine(title) {
    const { machines, no_machine: whyNone } = this.document;
    const before = this.machine?.fingerprint;
    this.wanted = title;
    this.machineNumber = Math.max(0, machines.findIndex((machine) => machine.title === title));
    this.machine = machines[this.machineNumber];
    if (this.machine?.fingerprint !== before) {
      this.edge = null;
      this.drawing.mark({ chosen: null, lit: null, taken: null, now: null });
    }
    setOptions('machines', machines.map((machine) => [machine.title, machine.title]), this.machine?.title);
    byId('machines').hidden = machines.length < 2;
    setText('origin', machines.length === 1 ? this.machine.title : '');
    this.drawing.show(this.machine, whyNone);
    this.choose(this.chosen);
  }

  judgement(episode) {
    return episode?.by[this.machineNumber];
  }

  chooseEdge(edge) {
    this.edge = edge;
    this.drawing.mark({ chosen: edge });
    this.list.refilter();
    if (edge !== null && this.list.listed.length) this.choose(this.list.listed[0].name);
  }

  async choose(name, reveal = false) {
    const episode = this.document.episodes.find((each) => each.name === name);
    this.chosen = name;
    this.list.draw();
    await this.timeline.show(episode, this.machine, this.judgement(episode), this.document.actions);
    const stacked = byId('episodes').offsetLeft === byId('left').offsetLeft;
    if (reveal && stacked) byId('timeline').scrollIntoView({ block: 'end' });
  }
}
