// The list of episodes, with its filters and, on a live page, its buttons for verdicts.

const KINDS = {
  All: () => true,
  Successes: (episode) => episode.outcome === true,
  Failures: (episode) => episode.outcome === false,
  'No verdict': (episode) => episode.outcome === null,
  Misfits: (_, judgement) => Boolean(judgement?.misfit),
};

class EpisodeList {
  /** The page has the episodes and the choices. It sets `mark` where verdicts can be saved. */
  constructor(page) {
    this.page = page;
    this.kind = 'All';
    this.pending = new Map(); // Verdicts that are saved, and not yet in the document.
    this.pager = new Pager('episode-pages', 8, () => this.draw());
    byId('search').oninput = () => this.refilter();
    byId('edges').onchange = ({ target }) => page.chooseEdge(target.value ? Number(target.value) : null);
    byId('rows').onkeydown = (event) => this.walk(event);
  }

  refilter() {
    this.pager.page = 0;
    this.draw();
  }

  draw() {
    const { page } = this;
    const { episodes, no_episodes: whyNone, thinned } = page.document;
    const text = byId('search').value.trim().toLowerCase();
    const found = episodes.filter((episode) => episode.name.toLowerCase().includes(text)
      && (page.edge === null || page.judgement(episode).edges.includes(page.edge)));
    const ofKind = (kind) => found.filter((episode) => KINDS[kind](episode, page.judgement(episode)));
    const kinds = Object.keys(KINDS).filter((kind) => kind !== 'No verdict' || kind === this.kind || episodes.some(KINDS[kind]));
    setChildren(byId('kinds'), kinds.map((kind) => button(
      `${kind} ${ofKind(kind).length.toLocaleString('en')}`,
      {
        'aria-pressed': kind === this.kind,
        'data-key': kind,
        onclick: () => {
          this.kind = kind;
          this.refilter();
        },
      },
    )));
    const edges = page.machine?.edges.map((edge, at) => [at, `${edge.text} (${counted(edge.episodes, 'episode')})`]) ?? [];
    setOptions('edges', [['', 'Any edge'], ...edges], page.edge ?? '');
    byId('edges').hidden = !edges.length;
    byId('filters').hidden = !episodes.length;
    this.listed = page.newestFirst ? ofKind(this.kind).reverse() : ofKind(this.kind);
    const rows = this.pager.slice(this.listed).map((episode) => this.row(episode));
    const none = make('li', { class: 'empty' }, episodes.length ? 'No episode fits these filters.' : whyNone);
    setChildren(byId('rows'), rows.length ? rows : [none]);
    const [some, all] = [this.listed, episodes].map(({ length }) => length.toLocaleString('en'));
    setText('count', episodes.length ? `${some} of ${all}` : '');
    setText('episode-note', thinned);
  }

  row(episode) {
    const { page } = this;
    const { name, outcome, reward } = episode;
    const verdict = this.pending.has(name) ? this.pending.get(name) : episode.verdict;
    const judgement = page.judgement(episode);
    const badge = (text, kind) => make('span', { class: `badge ${kind}` }, text);
    const paid = reward === null ? '' : `, reward ${brief(reward)}`;
    const stops = judgement?.strip.map((hue, at, { length }) =>
      `${tint(hue)} ${(100 * at) / length}% ${(100 * (at + 1)) / length}%`);
    const choice = make(
      'button',
      { type: 'button', class: 'row', 'data-key': name, 'aria-current': name === page.chosen, onclick: () => page.choose(name, true) },
      make(
        'span',
        {},
        make('b', { class: 'text', title: name }, name),
        Boolean(judgement?.misfit) && badge('misfit', 'doubt'),
        episode.under_way && badge('under way', ''),
        verdict === null && outcome === true && badge('paid', 'good'),
        verdict !== null && !this.mark && badge(verdict ? 'success' : 'failure', verdict ? 'good' : 'bad'),
      ),
      make(
        'span',
        { class: 'quiet' },
        make('span', { class: 'text', title: judgement?.told ?? '' }, judgement?.told ?? ''),
        make('span', { class: 'count' }, counted(episode.length, 'step') + paid),
      ),
      stops ? make('span', { class: 'strip', style: `background: linear-gradient(to right, ${stops})` }) : null,
    );
    const marker = (wanted, word, sign) => button(sign, {
      class: `mark ${word}`,
      title: `Mark as a ${word}`,
      'aria-label': `${name} is a ${word}`,
      'aria-pressed': verdict === wanted,
      'data-key': `${word} ${name}`,
      // A double click's second half would take the verdict back, or fall on the next episode.
      onclick: ({ detail }) => detail < 2 && this.mark(name, verdict === wanted ? null : wanted),
    });
    const markers = this.mark ? [marker(true, 'success', '\u2713'), marker(false, 'failure', '\u2717')] : [];
    return make('li', {}, choice, ...markers);
  }

  /** The up and down keys choose the next episode, across pages. */
  walk(event) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const from = event.target.closest('li').querySelector('.row').dataset.key;
    const at = this.listed.findIndex(({ name }) => name === from) + by;
    if (!this.listed[at]) return;
    event.preventDefault();
    this.pager.page = Math.floor(at / this.pager.size);
    this.page.choose(this.listed[at].name);
    byId('rows').querySelector('[aria-current=true]').focus();
  }
}
