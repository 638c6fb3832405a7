// Each differentiated loop: what memory buys in recomputation, and the schedule of any one plan.

const kLoopPlotHeight = 320;

const costOf = loop => loop.forward_steps / Math.max(loop.steps, 1);

function describeSchedule(loop) {
  const [segment, snapshots] = [formatCount(loop.segment_steps), formatCount(loop.snapshots)];
  if (loop.steps < 0 && loop.schedule !== 'none')
    return `${segment} steps are stored at a time, and any more are replayed from ${snapshots} snapshots.`;
  return {
    none: 'Its derivative needs no tape.',
    store: 'Every step is stored, and none is run again.',
    every: `${snapshots} snapshots, one each ${segment} steps; each segment is run once more.`,
    binomial: `${snapshots} snapshots on a binomial schedule, with ${segment} steps stored at a time.`,
  }[loop.schedule];
}

/** Both axes are logarithmic. */
function drawTradeOff(plans, index, shown, choose, width) {
  const [x, y] = plotScales(width, kLoopPlotHeight);
  const [least, most] = [plans[0], plans.at(-1)].map(plan => Math.max(plan.workspace_bytes, 1));
  const costliest = Math.max(2, largest(plans.map(plan => costOf(plan.loops[index]))));
  const xOf = bytes =>
      x(most > least ? 0.08 + 0.84 * Math.log(Math.max(bytes, 1) / least) / Math.log(most / least) : 0.5);
  const yOf = cost => y(0.06 + 0.88 * Math.log(Math.max(cost, 1)) / Math.log(costliest));
  const points = plans.map(plan => [xOf(plan.workspace_bytes), yOf(costOf(plan.loops[index]))]);

  const base = costliest > 40 ? 10 : 2;
  const costs =
      Array.from({length: 1 + Math.floor(Math.log(costliest) / Math.log(base) + 0.02)}, (_, i) => base ** i);
  const sizes = most > least ? [least, Math.sqrt(least * most), most] : [least];
  return svg(
      'svg', {class: 'plot', viewBox: `0 0 ${width} ${kLoopPlotHeight}`}, drawAxes(width, kLoopPlotHeight, {
        xTicks: sizes.map(bytes => [xOf(bytes), formatBytes(bytes)]),
        yTicks: costs.map(cost => [yOf(cost), `${formatCount(cost)} ×`]),
      }),
      svg('path', {
        class: 'frontier',
        d: points.map(([left, top], i) => i ? `H${left}V${top}` : `M${left} ${top}`).join('')
      }),
      plans.map(
          (plan, i) =>
              svg('circle', {
                cx: points[i][0],
                cy: points[i][1],
                r: 5,
                class: `plan choice ${plan === shown ? 'lit' : ''}`,
                onclick: () => choose(plan)
              },
                  svg('title', {},
                      `${formatBytes(plan.workspace_bytes)}: ${describeSchedule(plan.loops[index])}`))));
}

/**
 * A replay is [begin, stored, end, forward steps before it, snapshots]. Time counts steps in both
 * directions.
 */
function drawSchedule(loop, replays, width) {
  const [x, y] = plotScales(width, kLoopPlotHeight);
  const at = (time, step) => `${x(time / (loop.forward_steps + loop.steps))} ${y(step / loop.steps)}`;
  const paths = {value: '', derivative: '', snapshot: ''};
  for (const [begin, stored, end, before, snapshots] of replays) {
    const timeOf = step => before + (loop.steps - end) + (step - begin);
    paths.value += `M${at(timeOf(begin), begin)}L${at(timeOf(end), end)}`;
    paths.derivative += `M${at(timeOf(end), end)}L${at(timeOf(end) + end - stored, stored)}`;
    for (const step of snapshots) paths.snapshot += `M${at(timeOf(step), step)}h0`;
  }
  const yTicks = [0, 0.5, 1].map(share => [y(share), formatCount(share * loop.steps)]);
  return svg(
      'svg', {class: 'plot schedule', viewBox: `0 0 ${width} ${kLoopPlotHeight}`},
      drawAxes(
          width, kLoopPlotHeight, {yTicks, xTitle: replays.length ? 'time →' : 'too many segments to draw'}),
      Object.entries(paths).map(([kind, d]) => svg('path', {class: kind, d})));
}

function loopCard(entry, index, width) {
  const sameSteps = plan =>
      plan.loops.every((loop, i) => loop.forward_steps === entry.plan.loops[i].forward_steps);
  const plans = [...entry.alternatives.filter(plan => !sameSteps(plan)), entry.plan].sort(
      (a, b) => a.workspace_bytes - b.workspace_bytes);
  const place = entry.loop_places[index];
  const card = html('section', {class: 'card'});
  function show(plan) {
    const loop = plan.loops[index];
    card.replaceChildren(
        html(
            'h3', {class: 'choice', onclick: () => selection.set([place], {from: 'view'})},
            `${describePlace(place)}, ${loop.steps < 0 ? 'any number of' : formatCount(loop.steps)} steps`),
        html(
            'p', {class: 'verdict'},
            html(
                'strong', {},
                `${plan === entry.plan ? 'As planned, in' : 'In'} ${formatBytes(plan.workspace_bytes)}: `),
            describeSchedule(loop),
            loop.steps < 0 ? '' : ` ${costOf(loop).toFixed(2)} forward steps for each step.`));
    if (loop.schedule === 'none' || loop.steps <= 0) return;
    card.append(html(
        'div', {class: 'pair'},
        html(
            'figure', {}, html('figcaption', {}, 'Forward steps against workspace; click a plan'),
            drawTradeOff(plans, index, plan, show, width)),
        html(
            'figure', {}, html('figcaption', {}, 'Step against time', legend([
                                 ['value', 'forward'], ['derivative', 'reverse'], ['snapshot', 'snapshot']
                               ])),
            drawSchedule(loop, plan.replays[index], width))));
  }
  show(entry.plan);
  return {element: card, items: [], places: [place]};
}

function loopsView(entry, width) {
  if (!entry.plan.loops.length)
    return note('No derivative runs back through a loop, so nothing is checkpointed.');
  const cards = entry.plan.loops.map((_, index) => loopCard(entry, index, Math.max(width / 2 - 30, 300)));
  selection.light('view', cards);
  return cards.map(card => card.element);
}
