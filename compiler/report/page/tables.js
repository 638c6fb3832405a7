// The layers of a model, and the passes that compiled it.

function layersView({summary, kernels, times}) {
  if (!summary.layers.length) return note('This model has no layers and no params.');
  const isWithin = (name, layer) => name === layer.name || name.startsWith(`${layer.name}.`);
  const parts = summary.layers.map(layer => {
    const own = kernels.filter(kernel => isWithin(kernel.layer, layer));
    const seconds = total(own.map(kernel => kernel.time?.seconds ?? 0));
    const places = own.flatMap(kernel => kernel.places);
    const depth = summary.layers.filter(outer => outer !== layer && isWithin(layer.name, outer)).length;
    const cells = [
      indented(depth, html('code', {}, layer.name)),
      layer.kind,
      html('code', {}, layer.output_shape ? `[${layer.output_shape.join(', ')}]` : ''),
      layer.device,
      layer.parameter_bytes ? formatBytes(layer.parameter_bytes) : '',
      meter(layer.total_parameters / summary.parameters, formatCount(layer.total_parameters)),
      ...times ? [seconds ? meter(seconds / kernels[0].seconds, formatSeconds(seconds)) : ''] : [],
    ];
    const onclick = () => selection.set(places, {item: layer, from: 'view'});
    return {element: row(cells, {class: 'choice', onclick}), items: [layer], places};
  });
  selection.light('view', parts);
  return [
    note(
        `${formatCount(summary.parameters)} parameters in ${formatBytes(summary.parameter_bytes)}, and `,
        `${formatBytes(summary.state_bytes)} of other state. A count includes the layers inside.`),
    table(
        ['Layer', 'Kind', 'Output shape', 'Device', '>Own bytes', '>Parameters', ...times ? ['>Time'] : []],
        parts.map(part => part.element)),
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
