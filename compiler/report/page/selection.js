// What was last clicked, which every part of the page follows.
//
// The lines of all the model's files are numbered in one run, from 0. A place is twice that number, plus 1 if
// it is the line's derivative that is meant; or -1 for nowhere.

const data = JSON.parse(byId('data').textContent);

const lineOf = place => place >> 1;
const isDerivative = place => place >= 0 && place % 2 === 1;
const sideOf = place => isDerivative(place) ? 'derivative' : 'value';

/** The index of the file that holds a place. */
const fileOf = place => data.sources.findLastIndex(file => file.places[0] <= place);

function describePlace(place) {
  const file = data.sources[fileOf(place)];
  return file ? `${file.title.split('/').pop()}:${lineOf(place - file.places[0]) + 1}` : '';
}

const selection = {
  lines: new Set(),
  item: null,  // The kernel or buffer that was clicked, if any.
  listeners: new Map(),

  has(place) {
    return place >= 0 && this.lines.has(lineOf(place));
  },

  /** `from` is the part that was clicked, which should not scroll. */
  set(places, {item = null, from = null, details = null} = {}) {
    this.lines = new Set(places.filter(place => place >= 0).map(lineOf));
    this.item = item;
    byId('details').replaceChildren(...details ?? []);
    byId('details').hidden = !details;
    for (const listener of this.listeners.values()) listener(from);
  },

  /** A later listener of the same name takes the place of this one. */
  follow(name, listener, from = null) {
    this.listeners.set(name, listener);
    listener(from);
  },

  /** Keeps the classes of some {element, items, places} up to date, and the first that is lit in sight. */
  light(name, parts, clicked = null) {
    this.follow(name, from => {
      const isLit = part =>
          this.item ? part.items.includes(this.item) : part.places.some(place => this.has(place));
      for (const part of parts) part.element.classList.toggle('lit', isLit(part));
      if (from !== name)
        requestAnimationFrame(() => parts.find(isLit)?.element.scrollIntoView({block: 'nearest'}));
    }, clicked);
  },
};
