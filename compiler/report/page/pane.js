// A scrolling listing whose lines follow the selection. Only the rows in sight exist, so length costs
// nothing.

const kRowHeight = 19;
const kSpareRows = 8;
const kRowsAbove = 4;
const kStripeHues = [25, 205, 130, 320, 50, 260, 175, 355];

class Pane {
  /** `annotate` gives what to show at the end of a place's row, if anything. */
  constructor(element, title, listings, {first = 0, annotate = () => null} = {}) {
    this.annotate = annotate;
    this.rows = html('div', {class: 'rows'});
    this.scroller = html('div', {class: 'scroller', tabindex: 0, onscroll: () => this.scrolled()}, this.rows);
    this.overview = html('div', {class: 'overview'});
    this.count = html('span', {class: 'count', title: 'Lines'});
    this.chooser = chooser(
        listings.map(listing => listing.title.split('/').pop()), index => this.show(listings[index]), first);
    const stepper = (text, title, by) => html('button', {title, onclick: () => this.step(by)}, text);
    element.append(
        html(
            'header', {}, html('h2', {}, title), this.chooser.element, this.count,
            stepper('↑', 'Previous match', -1), stepper('↓', 'Next match', 1)),
        html('div', {class: 'body'}, this.scroller, this.overview));
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    selection.follow(title, from => this.update(from !== this));
  }

  show(listing) {
    this.listing = listing;
    this.rows.style.height = `${listing.lines.length * kRowHeight}px`;
    this.rows.style.minWidth = '';
    this.scroller.scrollTo(0, 0);
    this.update(true);
  }

  /** Finds the runs of lit rows, as [first, end]. */
  update(scrolls) {
    const {places} = this.listing;
    this.runs = [];
    places.forEach((place, index) => {
      if (!selection.has(place)) return;
      if (index > 0 && places[index - 1] === place) {
        this.runs.at(-1)[1] = index + 1;
      } else {
        this.runs.push([index, index + 1]);
      }
    });
    const lit = total(this.runs.map(([first, end]) => end - first));
    this.count.textContent =
        `${selection.lines.size ? `${formatCount(lit)} / ` : ''}${formatCount(places.length)}`;
    this.drawOverview();
    if (scrolls && this.runs.length) this.scrollToMostLit();
    this.draw();
  }

  /** Stays where it is unless another screenful shows much more. */
  scrollToMostLit() {
    const rows = this.scroller.clientHeight / kRowHeight - kRowsAbove;
    const litFrom = start => {
      let lit = 0;
      for (let i = Math.ceil(start); i < start + rows; ++i)
        lit += selection.has(this.listing.places[i] ?? -1);
      return lit;
    };
    const counts = this.runs.map(([first]) => litFrom(first));
    const most = largest(counts);
    const isEnough = this.runs.length === 1 ? this.isInSight(this.runs[0][0]) :
                                              2 * litFrom(this.scroller.scrollTop / kRowHeight) > most;
    if (!isEnough) this.scrollTo(this.runs[counts.findIndex(count => count >= 0.7 * most)][0]);
  }

  isInSight(index) {
    const top = index * kRowHeight - this.scroller.scrollTop;
    return top >= 0 && top + kRowHeight <= this.scroller.clientHeight;
  }

  scrollTo(index, rowsAbove = kRowsAbove) {
    this.scroller.scrollTop = (index - rowsAbove) * kRowHeight;
    this.draw();
  }

  /** To the nearest run that is out of sight, wrapping round. */
  step(by) {
    const starts = this.runs.map(([first]) => first).filter(first => !this.isInSight(first));
    const top = this.scroller.scrollTop / kRowHeight;
    const next = by > 0 ? starts.find(first => first > top) ?? starts[0] :
                          starts.findLast(first => first < top) ?? starts.at(-1);
    if (next !== undefined) this.scrollTo(next);
  }

  /** Marks beside the scroll bar: at most one for each of its pieces. */
  drawOverview() {
    const kPieces = 300;
    const {places} = this.listing;
    const marks = new Map(this.runs.map(([first]) => [Math.floor(kPieces * first / places.length), first]));
    this.overview.replaceChildren(
        ...[...marks].map(([piece, first]) => html('i', {
                            class: sideOf(places[first]),
                            style: `top: min(${100 * piece / kPieces}%, ${first * kRowHeight + 8}px)`,
                            onclick: () => this.scrollTo(first),
                          })));
  }

  scrolled() {
    if (this.scroller.scrollTop !== this.drawnAt) this.draw();
  }

  draw() {
    this.drawnAt = this.scroller.scrollTop;
    const first = Math.max(0, Math.floor(this.scroller.scrollTop / kRowHeight) - kSpareRows);
    const end = Math.min(
        this.listing.lines.length,
        first + Math.ceil(this.scroller.clientHeight / kRowHeight) + 2 * kSpareRows);
    const rows = [];
    for (let index = first; index < end; ++index) rows.push(this.rowAt(index));
    this.rows.style.paddingTop = `${first * kRowHeight}px`;
    this.rows.replaceChildren(...rows);
    // It never narrows, so the view stays where it is as long rows come and go.
    if (this.scroller.scrollLeft > 0) this.rows.style.minWidth = `${this.rows.offsetWidth}px`;
  }

  rowAt(index) {
    const {lines, places, language} = this.listing;
    const place = places[index];
    const hasStripe = place >= 0 && (language !== 'kiln' || linesWithCode.has(lineOf(place)));
    return html(
        'div', {
          class: `row ${sideOf(place)} ${selection.has(place) ? 'lit' : ''} ${hasStripe ? 'cited' : ''}`,
          style: `--hue: ${kStripeHues[lineOf(place) % kStripeHues.length] ?? 0}`,
          'data-place': describePlace(place),
          onclick: () => getSelection().isCollapsed && selection.set([place], {from: this}),
        },
        html('b', {}, index + 1), html('code', {}, highlight(lines[index], language)), this.annotate(place));
  }
}

const linesWithCode = new Set(data.stages.flatMap(listing => listing.places).map(lineOf));
