// The table of kernels, and the details of one.

/** Gives each kernel its depth, its children and, if the call was timed, its profile. */
function linkKernels(entry) {
  const times = new Map(entry.times?.kernels.map(time => [time.index, time]));
  for (const kernel of entry.kernels) {
    const parent = entry.kernels[kernel.parent];
    kernel.depth = parent ? parent.depth + 1 : 0;
    kernel.children = [];
    kernel.time = times.get(kernel.site);
    parent?.children.push(kernel);
  }
  for (const kernel of [...entry.kernels].reverse()) {
    kernel.seconds = kernel.time?.seconds ?? total(kernel.children.map(child => child.seconds));
  }
}

const listOperations = kernel => Object.entries(kernel.operations)
                                     .map(([name, count]) => count > 1 ? `${name} ×${count}` : name)
                                     .join(', ');

const sideOfKernel = kernel => sideOf(kernel.places[0] ?? -1);

function describeAmount(value, formula, format) {
  if (value === null) return 'known only while running';
  return /^[^.]*[a-z][^.]*$/i.test(formula) && formula.length <= 60 ? `${format(value)} = ${formula}` :
                                                                      format(value);
}

function describeTime({seconds, runs, gflops_per_second: flops, gigabytes_per_second: bytes}) {
  return [
    `${formatSeconds(seconds)} in ${formatCount(runs)} ${runs > 1.5 ? 'runs' : 'run'}`,
    flops > 0 && `${flops.toFixed(1)} GFLOP/s`,
    bytes > 0 && `${bytes.toFixed(1)} GB/s`,
  ].filter(Boolean)
      .join(', ');
}

function selectKernel(kernel, from) {
  selection.set(kernel.places, {
    item: kernel,
    from,
    details: [
      html(
          'header', {}, html('h2', {}, kernel.name),
          html('button', {onclick: () => showCodeOf(kernel)}, 'Show its code')),
      html('dl', {}, facts([
             ['Layer', kernel.layer],
             ['Operations', listOperations(kernel)],
             ['Shapes', kernel.shapes.join(', ')],
             ['FLOPs', describeAmount(kernel.flops, kernel.flops_formula, formatLarge)],
             ['Bytes', describeAmount(kernel.bytes, kernel.bytes_formula, formatBytes)],
             ['Time', kernel.time && describeTime(kernel.time)],
           ])),
    ],
  });
}

function kernelsView(entry) {
  const whole = entry.kernels[0].seconds;
  const hasLayers = entry.kernels.some(kernel => kernel.layer);
  const rowOf = kernel => row(
      [
        indented(kernel.depth, html('code', {class: `tag ${sideOfKernel(kernel)}`}, kernel.name)),
        ...hasLayers ? [html('code', {}, kernel.layer)] : [],
        describePlace(kernel.places[0] ?? -1),
        shortened(listOperations(kernel), 44),
        kernel.flops ? formatLarge(kernel.flops) : '',
        kernel.bytes ? formatBytes(kernel.bytes) : '',
        ...entry.times ?
            [kernel.seconds ? meter(kernel.seconds / whole, formatSeconds(kernel.seconds)) : ''] :
            [],
      ],
      {class: 'choice', onclick: () => selectKernel(kernel, 'view')});

  const orders =
      [['program order', () => 0], ['FLOPs', kernel => kernel.flops], ['bytes', kernel => kernel.bytes]];
  if (entry.times) orders.push(['time', kernel => kernel.time?.seconds ?? 0]);
  const holder = html('div');
  const order = chooser(orders.map(([name]) => name), index => {
    const weigh = orders[index][1];
    const parts = [...entry.kernels]
                      .sort((a, b) => weigh(b) - weigh(a))
                      .map(kernel => ({element: rowOf(kernel), items: [kernel], places: kernel.places}));
    holder.replaceChildren(table(
        [
          'Kernel', ...hasLayers ? ['Layer'] : [], 'Source', 'Fused operations', '>FLOPs', '>Bytes',
          ...entry.times ? ['>Time'] : []
        ],
        parts.map(part => part.element)));
    selection.light('view', parts);
  });
  return [
    note(
        'By ', order.element, ' FLOPs and bytes are for one run, without the kernels inside. ',
        entry.times ? 'Times are for one call.' : 'Give the entry’s arguments to see times.'),
    holder,
  ];
}
