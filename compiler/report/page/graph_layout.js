// Lays out nested boxes in rows, so that every edge points down. A node is {children, parent, order}; a group
// is laid out first, and is then one large node among its siblings.

const kNode = {
  width: 172,
  height: 40
};
const kGap = {
  x: 16,
  y: 26
};
const kGroup = {
  padding: 14,
  heading: 44
};
const kWidestRow = 5 * (kNode.width + kGap.x);

function ancestorsOf(node) {
  return node.parent ? [...ancestorsOf(node.parent), node] : [node];
}

/** An edge between two nodes orders the two siblings that hold them. */
function orderSiblings(nodes, edges) {
  for (const node of nodes) Object.assign(node, {before: new Set(), after: new Set()});
  for (const {from, to} of edges) {
    const [above, below] = [ancestorsOf(from), ancestorsOf(to)];
    const level = above.findIndex((node, i) => node !== below[i]);
    if (!(above[level]?.order < below[level]?.order)) continue;
    below[level].before.add(above[level]);
    above[level].after.add(below[level]);
  }
}

/**
 * Each node goes as high as it can, but not past an earlier group. One that needs nothing waits until it is
 * needed.
 */
function ranksOf(siblings) {
  let floor = 0;
  let bottom = 0;
  for (const node of siblings) {
    node.rank = node.children.length ?
        bottom :
        Math.max(floor, largest([...node.before].map(earlier => earlier.rank + 1)));
    bottom = Math.max(bottom, node.rank + 1);
    if (node.children.length) floor = bottom;
  }
  const ranks = [];
  for (const node of siblings) {
    if (!node.before.size && node.after.size && !node.children.length)
      node.rank = Math.min(...[...node.after].map(later => later.rank)) - 1;
    (ranks[node.rank] ??= []).push(node);
  }
  return ranks.filter(Boolean);
}

function wrapped(nodes) {
  const rows = [];
  let width = Infinity;
  for (const node of nodes) {
    width += node.width + kGap.x;
    if (width > kWidestRow) {
      rows.push([]);
      width = node.width + kGap.x;
    }
    rows.at(-1).push(node);
  }
  return rows;
}

/** Gives a node its size, and its children their centres and tops relative to its own. */
function measure(node) {
  if (!node.children.length)
    return Object.assign(node, {width: node.width ?? kNode.width, height: node.height ?? kNode.height});
  node.children.forEach(measure);
  const pull = child => total([...child.before].map(earlier => earlier.x)) / (child.before.size || 1);
  let top = node.parent ? kGroup.heading : kGroup.padding;
  let widest = kNode.width;
  for (const rank of ranksOf(node.children)) {
    for (const nodes of wrapped(rank.sort((a, b) => pull(a) - pull(b)))) {
      const width = total(nodes.map(child => child.width + kGap.x)) - kGap.x;
      let left = -width / 2;
      for (const child of nodes) {
        Object.assign(child, {x: left + child.width / 2, y: top});
        left += child.width + kGap.x;
      }
      widest = Math.max(widest, width);
      top += largest(nodes.map(child => child.height)) + kGap.y;
    }
  }
  return Object.assign(node, {width: widest + 2 * kGroup.padding, height: top - kGap.y + kGroup.padding});
}

/**
 * The first node holds all the others, each of which comes after its parent. Each gets a centre x and a top
 * y.
 */
function layOut(nodes, edges) {
  orderSiblings(nodes, edges);
  Object.assign(measure(nodes[0]), {x: 0, y: 0});
  for (const node of nodes.slice(1)) {
    node.x += node.parent.x;
    node.y += node.parent.y;
  }
}
