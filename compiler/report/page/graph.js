// The graph of kernels. Flows name their ends `k3`, `a0` and `r1`: a kernel, an argument and a result.

const kPort = {
  height: 24,
  margin: 24,
  letterWidth: 7.3,
  mostLetters: 22
};

function graphOf(entry) {
  const nodes = new Map();
  const add = (id, node) => {
    nodes.set(id, Object.assign(node, {order: nodes.size, children: []}));
    node.parent?.children.push(node);
  };
  const addPorts = (prefix, names) => names.forEach((name, i) => {
    const label = shortened(name, kPort.mostLetters);
    add(prefix + i, {
      label,
      parent: nodes.get('k0'),
      height: kPort.height,
      width: kPort.margin + kPort.letterWidth * label.length
    });
  });
  entry.kernels.forEach((kernel, i) => {
    add(`k${i}`, {kernel, parent: nodes.get(`k${kernel.parent}`)});
    if (i === 0) addPorts('a', entry.arguments);
  });
  addPorts('r', entry.results);
  const edges = entry.flows.map(([from, to, name]) => ({from: nodes.get(from), to: nodes.get(to), name}));
  const isNested = ({from, to}) => ancestorsOf(from).includes(to) || ancestorsOf(to).includes(from);
  return {nodes: [...nodes.values()], edges: edges.filter(edge => !isNested(edge))};
}

/** A long edge swings out to the side, so that it does not hide behind the nodes between its ends. */
function drawEdge({from, to, name}) {
  const [x1, y1, x2, y2] = [from.x, from.y + from.height, to.x, to.y];
  const drop = y2 - y1;
  const isLong = drop > 2 * kGap.y + kNode.height - 1;
  const swing = isLong && Math.abs(x2 - x1) < kNode.width ?
      (x1 + x2 < 0 ? -1 : 1) * Math.min(130 + 3 * Math.sqrt(drop), 340) :
      0;
  const bend = isLong ? Math.min(drop / 4, 90) : drop / 2;
  const d = `M${x1 + swing / 8} ${y1}C${x1 + swing} ${y1 + bend} ${x2 + swing} ${y2 - bend} ${
      x2 + swing / 8} ${y2}`;
  return svg(
      'path', {d, class: `edge ${drop > 4 * (kNode.height + kGap.y) ? 'far' : ''}`}, svg('title', {}, name));
}

function drawNode({x, y, width, height, kernel, label, children}, wholeSeconds) {
  const transform = `translate(${x - width / 2} ${y})`;
  if (!kernel) {
    return svg(
        'g', {class: 'port', transform}, svg('rect', {width, height, rx: height / 2}),
        svg('text', {x: width / 2, y: 16}, label));
  }
  const time = kernel.seconds ? formatSeconds(kernel.seconds) : '';
  const isFused = !children.length && Object.keys(kernel.operations).length > 1;
  const summary = isFused ? listOperations(kernel) : kernel.layer || describePlace(kernel.places[0] ?? -1);
  return svg(
      'g', {
        class: `${children.length ? 'group' : 'node'} choice ${sideOfKernel(kernel)}`,
        transform,
        onclick: () => selectKernel(kernel, 'view'),
      },
      svg('title', {}, kernel.name), svg('rect', {width, height, rx: 6}),
      kernel.seconds > wholeSeconds / 100 && !children.length && svg('rect', {
        class: 'share',
        x: 5,
        y: height - 4,
        height: 2.5,
        width: (width - 10) * kernel.seconds / wholeSeconds
      }),
      svg('text', {x: 9, y: 16, class: 'name'}, shortened(kernel.name.replace(/^kernel_(\d+)_/, '$1 '), 21)),
      svg('text', {x: 9, y: 30}, shortened(summary, time ? 17 : 26)),
      svg('text', {x: width - 9, y: 30, class: 'end'}, time));
}

function graphView(entry) {
  const {nodes, edges} = graphOf(entry);
  layOut(nodes, edges);
  const [root, ...shown] = nodes;
  for (const node of shown) node.element = drawNode(node, root.kernel.seconds);
  for (const edge of edges) edge.element = drawEdge(edge);

  const kernels = shown.filter(node => node.kernel);
  selection.light('view', [
    ...kernels.map(({element, kernel}) => ({element, items: [kernel], places: kernel.places})),
    ...edges.map(({element, from, to}) => ({element, items: [from.kernel, to.kernel], places: []})),
  ]);
  const width = Math.max(root.width, 4 * kNode.width);
  const elementsOf = wanted => shown.filter(wanted).map(node => node.element);
  return [
    legend([['value', 'value'], ['derivative', 'derivative']]),
    note(
        'Arrows carry data. A frame is a loop or a set of tiles, around the kernels that it runs. Click a kernel to follow its arrows.'),
    svg('svg', {class: 'graph', width, viewBox: `${- width / 2} 0 ${width} ${root.height}`},
        elementsOf(node => node.children.length), edges.map(edge => edge.element),
        elementsOf(node => !node.children.length)),
  ];
}
