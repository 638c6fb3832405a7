// The layers of a model, and the passes that compiled it.

const kMostLayersOpen = 60;

/** The outermost layers, each with those inside it, and with the time and places of all their kernels. */
function layerTree(layers, kernels) {
  const nodes = new Map(layers.map(layer => [layer.name, {layer, inner: [], seconds: 0, places: new Set()}]));
  const roots = [];
  for (const node of nodes.values()) (nodes.get(node.layer.parent)?.inner ?? roots).push(node);
  for (const kernel of kernels) {
    for (let node = nodes.get(kernel.layer); node; node = nodes.get(node.layer.parent)) {
      node.seconds += kernel.time?.seconds ?? 0;
      for (const place of kernel.places) node.places.add(place);
    }
  }
  return roots;
}

/** Opens as many whole levels as make a short table. */
function openLevels(level, rows = level.length) {
  const next = level.flatMap(node => node.inner);
  if (!next.length || rows + next.length > kMostLayersOpen) return;
  for (const node of level) node.isOpen = true;
  openLevels(next, rows + next.length);
}

function layersView({summary, kernels, times}) {
  if (!summary.layers.length) return note('This model has no layers and no params.');
  const roots = layerTree(summary.layers, kernels);
  const holder = html('div');
  const headings =
      ['Layer', 'Kind', 'Output shape', 'Device', '>Own bytes', '>Parameters', ...times ? ['>Time'] : []];

  function toggleOf(node) {
    if (!node.inner.length) return html('span', {class: 'toggle'});
    const onclick = event => {
      event.stopPropagation();
      node.isOpen = !node.isOpen;
      draw();
    };
    return html(
        'button', {class: 'toggle', 'aria-expanded': !!node.isOpen, onclick}, node.isOpen ? '▾' : '▸');
  }

  function partsOf(node, depth) {
    const {layer, seconds} = node;
    const places = [...node.places];
    const cells = [
      indented(depth, [toggleOf(node), html('code', {}, layer.name)]),
      layer.kind,
      html('code', {}, layer.output_shape ? `[${layer.output_shape.join(', ')}]` : ''),
      layer.device,
      layer.parameter_bytes ? formatBytes(layer.parameter_bytes) : '',
      meter(layer.total_parameters / summary.parameters, formatCount(layer.total_parameters)),
      ...times ? [seconds ? meter(seconds / kernels[0].seconds, formatSeconds(seconds)) : ''] : [],
    ];
    const onclick = () => selection.set(places, {item: layer, from: 'view'});
    return [
      {element: row(cells, {class: 'choice', onclick}), items: [layer], places},
      ...node.isOpen ? node.inner.flatMap(inner => partsOf(inner, depth + 1)) : [],
    ];
  }

  function draw(from = 'view') {
    const parts = roots.flatMap(root => partsOf(root, 0));
    holder.replaceChildren(table(headings, parts.map(part => part.element)));
    selection.light('view', parts, from);
  }

  openLevels(roots);
  draw(null);
  return [
    note(
        `${formatCount(summary.parameters)} parameters in ${formatBytes(summary.parameter_bytes)}, and `,
        `${formatBytes(summary.state_bytes)} of other state. A count includes the layers inside.`),
    holder,
  ];
}

function passesView() {
  const slowest = largest(data.passes.map(pass => pass.seconds));
  const longest = largest(data.passes.map(pass => pass.operations));
  return [
    note(
        `Kiln ${data.version} took ${
            formatSeconds(total(data.passes.map(pass => pass.seconds)))} before Clang. `,
        html('code', {}, 'kiln inspect --after PASS'), ' shows the IR that a pass leaves.'),
    table(
        ['Pass', '>Operations after it', '>Time'],
        data.passes.map(({name, operations, seconds}) => row([
                          html('code', {}, name),
                          meter(operations / longest, formatCount(operations)),
                          meter(seconds / slowest, formatSeconds(seconds)),
                        ]))),
  ];
}
