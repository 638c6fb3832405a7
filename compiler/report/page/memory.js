// The workspace over time: each buffer is a box as long as its life and as tall as its size.

const kPlotMargin = {
  left: 70,
  right: 12,
  top: 10,
  bottom: 28
};
const kMostBuffersListed = 12;

/** Axes for a plot. A tick is [position, text], and a title is a tick without a line. */
function drawAxes(width, height, {xTicks = [], yTicks = [], xTitle}) {
  const [left, bottom] = [kPlotMargin.left, height - kPlotMargin.bottom];
  return svg(
      'g', {class: 'axes'},
      yTicks.map(
          ([y, text]) =>
              [svg('path', {d: `M${left} ${y}H${width - kPlotMargin.right}`}),
               svg('text', {x: left - 8, y: y + 4, class: 'end'}, text)]),
      xTicks.map(
          ([x, text]) =>
              [svg('path', {d: `M${x} ${kPlotMargin.top}V${bottom}`}),
               svg('text', {x, y: bottom + 16, class: 'middle'}, text)]),
      xTitle && svg('text', {x: (left + width) / 2, y: bottom + 18, class: 'middle'}, xTitle));
}

/** Functions from shares between 0 and 1 to positions in a plot. */
function plotScales(width, height) {
  const {left, right, top, bottom} = kPlotMargin;
  return [
    share => left + share * (width - left - right), share => height - bottom - share * (height - top - bottom)
  ];
}

const nameOfBuffer = buffer =>
    buffer.copies ? `buffers of ${buffer.copies} ${buffer.copies > 1 ? 'workers' : 'worker'}` : buffer.name;
const bytesOfBuffer = buffer => buffer.bytes * (buffer.copies || 1);

function selectBuffer(buffer) {
  selection.set([buffer.place], {
    item: buffer,
    from: 'view',
    details: [
      html('header', {}, html('h2', {}, nameOfBuffer(buffer) || 'A buffer')),
      html('dl', {}, facts([
             ['Type', !buffer.copies && buffer.type],
             ['Size', `${formatBytes(bytesOfBuffer(buffer))} (${formatCount(bytesOfBuffer(buffer))} bytes)`],
             ['Offset', formatCount(buffer.offset)],
             ['Source', describePlace(buffer.place)],
           ])),
    ],
  });
}

function drawBuffer(buffer, box) {
  const kLetterWidth = 6.2;
  const label = [
    nameOfBuffer(buffer), !buffer.copies && buffer.type, formatBytes(bytesOfBuffer(buffer))
  ].filter(Boolean);
  // A box that is too narrow for its label, but tall, takes it sideways.
  const isSideways = box.height > box.width && box.width < kLetterWidth * 16;
  const [along, across] = isSideways ? [box.height, box.width] : [box.width, box.height];
  const letters = Math.floor((along - 8) / kLetterWidth);
  const anchor = isSideways ?
      `translate(${box.x + Math.min(12, across - 2)} ${box.y + box.height - 4}) rotate(-90)` :
      `translate(${box.x + 5} ${box.y + Math.min(13, across - 2.5)})`;
  return svg(
      'g', {
        class: `buffer choice ${sideOf(buffer.place)} ${buffer.copies ? 'workers' : ''}`,
        onclick: () => selectBuffer(buffer)
      },
      svg('title', {}, [...label, describePlace(buffer.place)].join('  ')), svg('rect', box),
      across >= 11 && letters >= 4 && svg('text', {transform: anchor}, shortened(label.join('  '), letters)));
}

function drawWorkspace(buffers, width, height) {
  const moments =
      [...new Set(buffers.flatMap(buffer => [buffer.first, buffer.last + 1]))].sort((a, b) => a - b);
  const shareOfTime = new Map(moments.map((moment, i) => [moment, i / (moments.length - 1)]));
  const top = largest(buffers.map(buffer => buffer.offset + bytesOfBuffer(buffer)));
  const [x, y] = plotScales(width, height);
  const parts = buffers.map(buffer => {
    const [left, right] = [buffer.first, buffer.last + 1].map(moment => x(shareOfTime.get(moment)));
    const [low, high] = [buffer.offset, buffer.offset + bytesOfBuffer(buffer)].map(bytes => y(bytes / top));
    const box = {x: left, y: high, width: right - left, height: Math.max(low - high, 0.75)};
    return {element: drawBuffer(buffer, box), items: [buffer], places: [buffer.place]};
  });
  const yTicks = [0, 0.25, 0.5, 0.75, 1].map(share => [y(share), formatBytes(share * top)]);
  const axes = drawAxes(width, height, {yTicks, xTitle: 'the call, in program order →'});
  return {
    parts,
    element:
        svg('svg', {class: 'plot', viewBox: `0 0 ${width} ${height}`}, axes, parts.map(part => part.element))
  };
}

function memoryView(entry, width) {
  if (!entry.buffers.length)
    return note(
        'This call needs no workspace: its values live in registers, on the stack, or in its results.');
  const devices = [...new Set(entry.buffers.map(buffer => buffer.device))].sort((a, b) => a - b);
  const plots = devices.map(
      device => drawWorkspace(entry.buffers.filter(buffer => buffer.device === device), width, 480));
  const listed = entry.buffers.filter(buffer => !buffer.copies)
                     .sort((a, b) => b.bytes - a.bytes)
                     .slice(0, kMostBuffersListed);
  const rows = listed.map(buffer => ({
                            element: row(
                                [
                                  html('code', {class: `tag ${sideOf(buffer.place)}`}, buffer.name || '–'),
                                  html('code', {}, buffer.type), describePlace(buffer.place),
                                  meter(buffer.bytes / listed[0].bytes, formatBytes(buffer.bytes))
                                ],
                                {class: 'choice', onclick: () => selectBuffer(buffer)}),
                            items: [buffer],
                            places: [buffer.place],
                          }));
  selection.light('view', [...plots.flatMap(plot => plot.parts), ...rows]);
  return [
    legend([['value', 'value'], ['derivative', 'derivative']]),
    note(
        'Each box is a buffer, at its offset and for as long as it lives. Later buffers take the room of dead ones.'),
    entry.fault && html('pre', {class: 'fault'}, entry.fault),
    plots.map(
        (plot, i) => [entry.devices.length > 1 && html('h3', {}, entry.devices[devices[i]]), plot.element]),
    table(['Largest buffers', 'Type', 'Source', '>Size'], rows.map(part => part.element)),
  ];
}
