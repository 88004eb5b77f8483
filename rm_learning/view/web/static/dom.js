// Making elements. Text only ever goes in as text, so no name can turn into markup.

const byId = (id) => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
const brief = (number) => String(Number(number.toPrecision(6)));
const tint = (hue) => `hsl(${hue} 55% 66%)`;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (value !== null) element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child !== null && child !== false));
  return element;
}

const make = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

const makeSvg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

const button = (text, attributes) => make('button', { type: 'button', ...attributes }, text);

/** Leaves an element alone if it has this text, so that screen readers do not say it again. */
function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/**
 * Give an element these children. Those that it already has stay, so a page that keeps changing
 * loses neither a click nor the keyboard's focus.
 */
function setChildren(parent, children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  children.forEach((child, at) => {
    const old = parent.children[at];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
  if (focused && !parent.contains(document.activeElement)) {
    parent.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }
}

function setOptions(id, options, chosen) {
  setChildren(byId(id), options.map(([value, text]) => make('option', { value }, text)));
  byId(id).value = chosen;
}

function setFacts(id, facts) {
  const pair = ([name, value]) => make('div', {}, make('dt', {}, name), make('dd', { title: value }, value));
  setChildren(byId(id), facts.map(pair));
}

function setTable(id, [headings = [], ...rows]) {
  const row = (tag, cells) => make('tr', {}, ...cells.map((cell) => make(tag, {}, cell)));
  setChildren(byId(id), [row('th', headings), ...rows.map((cells) => row('td', cells))]);
}

function setNotes(id, notes, noun) {
  const [summary, list] = byId(id).children;
  byId(id).hidden = !notes.length;
  summary.textContent = counted(notes.length, noun);
  setChildren(list, notes.map((note) => make('li', {}, note)));
}

/** Shows a long list a page at a time. */
class Pager {
  constructor(id, size, redraw) {
    this.page = 0;
    this.size = size;
    this.element = byId(id);
    const turn = (by) => () => {
      this.page += by;
      redraw();
    };
    this.place = make('span', { class: 'quiet' });
    this.back = button('Previous', { onclick: turn(-1) });
    this.on = button('Next', { onclick: turn(1) });
    this.element.append(this.back, this.place, this.on);
  }

  slice(items) {
    const pages = Math.ceil(items.length / this.size);
    this.page = Math.max(0, Math.min(this.page, pages - 1));
    this.element.hidden = pages < 2;
    this.place.textContent = `page ${this.page + 1} of ${pages.toLocaleString('en')}`;
    this.back.setAttribute('aria-disabled', this.page === 0);
    this.on.setAttribute('aria-disabled', this.page === pages - 1);
    return items.slice(this.page * this.size, (this.page + 1) * this.size);
  }
}
