// Making elements and spelling numbers. Text only ever becomes a text node, so nothing in a model is markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) {
      node[name] = value;
    } else {
      node.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

const byId = id => document.getElementById(id);
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
    fill(document.createElementNS(byId('shapes').namespaceURI, tag), attributes, children);

const note = (...text) => html('p', {class: 'note'}, text);
const facts = pairs =>
    pairs.filter(([, value]) => value)
        .map(([name, value]) => html('div', {}, html('dt', {}, name), html('dd', {}, value)));
const legend = items =>
    html('p', {class: 'legend'}, items.map(([kind, text]) => html('span', {class: kind}, text)));

/** A bar that shows a share from 0 to 1, beside its text. */
const meter = (share, text) =>
    html('span', {class: 'meter'}, text, html('i', {style: `--share: ${100 * share || 0}%`}));

/** Buttons of which one is pressed. It starts by choosing `first`. */
function chooser(names, choose, first = 0) {
  const buttons = names.map((name, index) => html('button', {onclick: () => press(index)}, name));
  function press(index) {
    buttons.forEach((button, i) => button.setAttribute('aria-pressed', i === index));
    choose(index);
  }
  press(first);
  return {element: html('span', {class: 'chooser'}, buttons), press};
}

/** A heading that starts with `>` is that of a column of numbers. Each row is made by `row`. */
function table(headings, rows) {
  const classOf = column => headings[column].startsWith('>') ? 'number' : '';
  const titles = headings.map((text, column) => html('th', {class: classOf(column)}, text.replace('>', '')));
  for (const {cells} of rows) [...cells].forEach((cell, column) => cell.className = classOf(column));
  return html('table', {}, html('thead', {}, html('tr', {}, titles)), html('tbody', {}, rows));
}

const row = (cells, attributes = {}) => html('tr', attributes, cells.map(cell => html('td', {}, cell)));
const indented = (depth, text) => html('span', {style: `padding-left: ${depth * 1.2}em`}, text);
const shortened = (text, length) => text.length > length ? text.slice(0, length - 1) + '…' : text;

function scaled(value, base, units) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log(value) / Math.log(base) + 1e-9)));
  const amount = value / base ** power;
  return `${Number(amount.toPrecision(amount < 1000 ? 3 : 4))}${units[power]}`;
}

const formatCount = count => Math.round(count).toLocaleString('en-US');
const formatLarge = count => scaled(count, 1000, ['', ' k', ' M', ' G', ' T', ' P']);
const formatBytes = bytes => scaled(bytes, 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB']);
const formatSeconds = seconds => scaled(seconds * 1e9, 1000, [' ns', ' µs', ' ms', ' s']);
const largest = values => values.reduce((a, b) => Math.max(a, b), 0);
const total = values => values.reduce((a, b) => a + b, 0);
