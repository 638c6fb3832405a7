// The frame of the page. Its data is made by tools/kiln/page_data.cpp:
//
//   sources, stages, products   listings, each {title, language, lines, places}
//   passes                      {name, seconds, operations}
//   entries                     for one call of each: kernels, flows, buffers, plan, alternatives, summary,
//   times

const kViews = {
  Code: () => codePanes,
  Graph: graphView,
  Kernels: kernelsView,
  Memory: memoryView,
  Loops: loopsView,
  Layers: layersView,
  Passes: passesView,
};

const shown = {
  entry: data.entries[0],
  view: 'Code'
};
data.entries.forEach(linkKernels);

/** A kernel's time goes to the line that it is named for. */
function timeBeside(place) {
  const {kernels, times} = shown.entry ?? {};
  if (!times) return null;
  const seconds = total(kernels.filter(kernel => lineOf(kernel.places[0]) === lineOf(place))
                            .map(kernel => kernel.time?.seconds ?? 0));
  const share = seconds / kernels[0].seconds;
  return share >= 0.005 && html('em', {title: formatSeconds(seconds)}, `${Math.round(100 * share)}%`);
}

const sourcePane = new Pane(byId('source'), 'Source', data.sources, {annotate: timeBeside});
selection.follow('files', () => {
  const places = [...selection.lines].map(line => 2 * line);
  if (places.length && !sourcePane.runs.length) sourcePane.chooser.press(fileOf(places[0]));
});

const codePanes = ['ir', 'code'].map(id => html('section', {id, class: 'pane'}));
const irPane = new Pane(codePanes[0], 'IR', data.stages, {first: data.stages.length - 1});
const codePane = new Pane(codePanes[1], 'Code', data.products);

function showCodeOf(kernel) {
  const opens = name => line => /^\w/.test(line) && line.includes(`${name}(`);
  tabs.press(0);
  for (const name of kernel.parent < 0 ? [kernel.function] : [kernel.name, kernel.function]) {
    const product = data.products.findIndex(({lines}) => lines.some(opens(name)));
    if (product < 0) continue;
    codePane.chooser.press(product);
    return codePane.scrollTo(data.products[product].lines.findIndex(opens(name)), 1);
  }
}

function drawView() {
  const kPadding = 40;
  const view = byId('view');
  selection.follow('view', () => {});
  view.className = shown.view.toLowerCase();
  const canDraw = shown.entry || shown.view === 'Code' || shown.view === 'Passes';
  view.replaceChildren();
  fill(view, {}, [
    canDraw ? kViews[shown.view](shown.entry, view.clientWidth - kPadding) : note('This model has no entry.')
  ]);
  for (const pane of [irPane, codePane]) pane.update(true);
}

function drawHeader({signature, dims, kernels, summary, plan, times}) {
  byId('signature').replaceChildren(...highlight(signature, 'kiln').flat());
  byId('facts').replaceChildren(...facts([
    ...dims.map(({name, size, assumed}) => [assumed ? `${name} (assumed)` : name, formatCount(size)]),
    ['kernels', formatCount(kernels.length - 1)],
    ['parameters', summary.parameters && formatLarge(summary.parameters)],
    ['workspace', formatBytes(plan.workspace_bytes)],
    ['median call', times && formatSeconds(times.median_seconds)],
    ['target', data.target],
  ]));
}

function showEntry(index) {
  shown.entry = data.entries[index];
  drawHeader(shown.entry);
  sourcePane.draw();
  drawView();
}

const tabs = chooser(Object.keys(kViews), index => {
  shown.view = Object.keys(kViews)[index];
  drawView();
});
byId('tabs').append(tabs.element);

document.title = `${data.model} · Kiln`;
byId('model').textContent = data.model.split('/').pop();
fill(
    byId('entry'), {onchange: event => showEntry(event.target.selectedIndex)},
    data.entries.map(entry => html('option', {}, entry.name)));
byId('entry').hidden = data.entries.length < 2;
if (shown.entry) showEntry(0);

const setTheme = isDark => document.documentElement.classList.toggle('dark', isDark);
const prefersDark = matchMedia('(prefers-color-scheme: dark)');
setTheme(prefersDark.matches);
prefersDark.onchange = () => setTheme(prefersDark.matches);
byId('theme').onclick = () => setTheme(!document.documentElement.classList.contains('dark'));

addEventListener('keydown', event => event.key === 'Escape' && selection.set([]));
addEventListener('resize', () => ['Memory', 'Loops'].includes(shown.view) && drawView());
