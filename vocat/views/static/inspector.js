// The threshold inspector. Python does the counting (see inspector_data.py), and this looks it up.
// Users' names reach the page only as text nodes and attribute values, never as markup.

const THUMBNAILS = 8;
const PRELOADED_AT_ONCE = 20;
const MEASURES = 9; // The columns of the table.
const PLOT = { left: 46, top: 10, width: 290, height: 205 };
const LAYOUT = `
  <div class="controls">
    <label>features <select name="features"></select></label>
    <label>class <select name="label"></select></label>
    <span class="ticks"></span>
  </div>
  <div class="controls">
    <label>threshold <input name="slider" type="range"></label>
    <input name="threshold" type="number" step="any" aria-label="threshold, as a number">
  </div>
  <div class="charts"></div>
  <div class="counts"><table>
    <thead><tr>
      <th>model<th>hits<th>false alarms<th>misses<th>rejections
      <th>precision<th>recall<th>F<th>accuracy<th>AP
    </thead>
    <tbody></tbody>
  </table></div>
  <p><small class="notes"></small></p>
  <form class="controls asking">
    <label>Find a threshold for <select name="model"></select></label>
    <label>with <select name="measure"><option>precision<option>recall</select></label>
    <label>at least
      <input name="wanted" type="number" min="0.1" max="100" step="any" value="90" required> %
    </label>
    <button>Find</button>
  </form>
  <p class="answer" role="status"></p>
  <div class="pictures">
    <div class="controls">
      <label>Pictures nearest the threshold of <select name="model"></select></label>
    </div>
    <b>hits</b><div class="strip"></div>
    <b>false alarms</b><div class="strip"></div>
    <b>misses</b><div class="strip"></div>
  </div>`;

// Counting

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** The index of the first value that reaches `least`, or the length if none does. */
function firstReaching(sorted, least) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < least) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** For each place, the sum from there to the end; then a last 0. */
function sumsOnward(counts) {
  const sums = new Array(counts.length + 1).fill(0);
  for (let n = counts.length - 1; n >= 0; n--) sums[n] = sums[n + 1] + counts[n];
  return sums;
}

/** One model's scores for one class. */
class Curve {
  constructor(counted, model) {
    Object.assign(this, counted, model);
    this.hits = sumsOnward(counted.positives);
    this.alarms = sumsOnward(counted.negatives);
  }

  /** The table's row at a threshold. A share of nothing is NaN. */
  at(threshold) {
    const cut = firstReaching(this.cuts, threshold);
    const [hits, alarms] = [this.hits[cut], this.alarms[cut]];
    const [misses, rejections] = [this.hits[0] - hits, this.alarms[0] - alarms];
    return {
      threshold, hits, alarms, misses, rejections,
      precision: hits / (hits + alarms),
      recall: hits / (hits + misses),
      f: hits + misses ? (2 * hits) / (2 * hits + alarms + misses) : NaN,
      accuracy: (hits + rejections) / (hits + alarms + misses + rejections),
    };
  }

  /** As ThresholdInspector.threshold_for: enough of one measure, and the most of the other. */
  find(thresholds, measure, wanted) {
    const other = measure === "precision" ? "recall" : "precision";
    return thresholds
      .map((threshold) => this.at(threshold))
      .filter((row) => row[measure] >= wanted)
      .sort((a, b) => b[other] - a[other] || b[measure] - a[measure] || b.threshold - a.threshold)[0];
  }
}

// Drawing

const percent = (share) => (Number.isNaN(share) ? "undefined" : (100 * share).toFixed(1));
const rounded = (number, digits) => String(Number(number.toPrecision(digits)));

function html(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function update(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  element.append(...children);
  return update(element, attributes);
}

function named({ name, colour }) {
  return [html("span", { style: `color: ${colour}`, ariaHidden: "true" }, "● "), name];
}

/** Axes from `low` to `high` across, and from 0 to 100% up. */
class Chart {
  constructor(xlabel, ylabel, low, high, scale = 1) {
    const { left, top, width, height } = PLOT;
    const text = (x, y, words, more) => svg("text", { x, y, "text-anchor": "middle", ...more }, words);
    Object.assign(this, { low, high });
    this.element = svg(
      "svg",
      { viewBox: `0 0 ${left + width + 18} ${top + height + 38}`, role: "img" },
      svg("title", {}, `${ylabel} against ${xlabel}`),
      text(left + width / 2, top + height + 32, xlabel),
      text(-top - height / 2, 12, ylabel, { transform: "rotate(-90)" }),
    );
    for (let tick = 0; tick <= 5; tick++) {
      const share = tick / 5;
      const across = (low * (5 - tick) + high * tick) / 5;
      this.element.append(
        this.line([[low, share], [high, share]], { class: "grid" }),
        text(left - 5, top + height * (1 - share) + 4, 20 * tick, { "text-anchor": "end" }),
        text(left + width * share, top + height + 15, rounded(scale * across, 3)),
      );
    }
  }

  place([x, y]) {
    const across = Math.min(Math.max((x - this.low) / (this.high - this.low), 0), 1);
    return [PLOT.left + PLOT.width * across, PLOT.top + PLOT.height * (1 - y)];
  }

  line(points, attributes) {
    const places = points
      .filter((point) => point.every(Number.isFinite))
      .map((point) => this.place(point).map((pixels) => Math.round(2 * pixels) / 2).join())
      .filter((place, n, all) => place !== all[n - 1]);
    return svg("polyline", { points: places.join(" "), ...attributes });
  }

  /** A dot, and the function that moves it. It is not shown where a measure is undefined. */
  dot(attributes) {
    const circle = this.element.appendChild(svg("circle", attributes));
    return (point) => {
      const [cx, cy] = this.place(point);
      update(circle, point.every(Number.isFinite) ? { cx, cy, r: attributes.r } : { r: 0 });
    };
  }
}

class Inspector {
  /** `choose` is called with whatever part of the choice the user has changed. */
  constructor(el, data, choose) {
    el.classList.add("vocat-inspector", "tex2jax_ignore", "mathjax_ignore");
    el.innerHTML = LAYOUT;
    Object.assign(this, { el, data, choose });
    this.fillControls();
    this.preload(0);
    this.listen();
  }

  part(selector) {
    return this.el.querySelector(selector);
  }

  control(name) {
    return this.part(`[name=${name}]`);
  }

  fillControls() {
    const { featureSets, classes, models, pictures } = this.data;
    this.control("features").append(...featureSets.map((name, n) => new Option(name, n)));
    this.control("features").parentElement.hidden = featureSets.length === 1;
    this.control("label").append(...classes.map((name, n) => new Option(name, n)));
    this.ticks = models.map(() => html("input", { type: "checkbox" }));
    this.part(".ticks").append(...models.map((m, n) => html("label", {}, this.ticks[n], ...named(m))));
    this.part(".notes").textContent = this.data.notes;
    this.part(".pictures").hidden = pictures.length === 0;
    for (const strip of this.el.querySelectorAll(".strip")) {
      const place = () => html("figure", {}, html("figcaption", {}, ""));
      strip.append(...Array.from({ length: THUMBNAILS }, place), html("span", {}, "none to show"));
    }
  }

  /** Loading is most of what a new picture costs a step. A few at a time keep the page alive. */
  preload(first) {
    this.data.pictures.slice(first, first + PRELOADED_AT_ONCE).forEach(imageOf);
    if (first < this.data.pictures.length) setTimeout(() => this.preload(first + PRELOADED_AT_ONCE));
  }

  listen() {
    const number = (name) => Number(this.control(name).value);
    this.control("features").onchange = this.control("label").onchange = () => {
      const [features, label] = [number("features"), number("label")];
      this.choose({ features, label, threshold: this.data.views[features][label].opening });
    };
    this.part(".ticks").onchange = () =>
      this.choose({ unticked: this.ticks.flatMap((tick, n) => (tick.checked ? [] : [n])) });
    for (const select of this.el.querySelectorAll("[name=model]")) {
      select.onchange = () => this.choose({ model: Number(select.value) });
    }
    const slid = () => ({ threshold: this.view.grid[number("slider")] });
    this.control("slider").oninput = () => this.show({ ...this.choice, ...slid() });
    this.control("slider").onchange = () => this.choose(slid()); // Python hears where a drag ends.
    this.control("threshold").onchange = ({ target }) => {
      if (target.value !== "") this.choose({ threshold: target.valueAsNumber });
      this.move();
    };
    this.part("form").onsubmit = (event) => {
      event.preventDefault();
      this.part(".answer").textContent = this.ask(this.control("measure").value, number("wanted"));
    };
  }

  ask(measure, wanted) {
    if (!this.focus) return "Tick a model first.";
    const found = this.focus.find(this.view.stops ?? this.focus.cuts, measure, wanted / 100);
    if (!found) return `No threshold gives ${this.focus.name} a ${measure} of ${wanted}%.`;
    this.choose({ threshold: found.threshold });
    return (
      `At ${found.threshold}, ${this.focus.name} has a precision of ${percent(found.precision)}% ` +
      `and a recall of ${percent(found.recall)}%. The threshold was chosen on these pictures, ` +
      "so expect less on new ones."
    );
  }

  show(choice) {
    const scene = JSON.stringify([choice.features, choice.label, choice.model, choice.unticked]);
    this.choice = choice;
    if (scene !== this.scene) this.draw();
    this.scene = scene;
    this.part(".answer").textContent = "";
    this.move();
  }

  /** All that stays still while the slider moves. */
  draw() {
    const { features, label, model, unticked } = this.choice;
    this.view = this.data.views[features][label];
    this.curves = this.view.curves
      .filter((curve) => !unticked.includes(curve.model))
      .map((curve) => new Curve(curve, this.data.models[curve.model]));
    this.focus = this.curves.find((curve) => curve.model === model) ?? this.curves[0];

    this.control("features").value = features;
    this.control("label").value = label;
    this.control("slider").max = this.view.grid.length - 1;
    this.ticks.forEach((tick, n) => {
      tick.checked = !unticked.includes(n);
      tick.parentElement.hidden = !this.view.curves.some((curve) => curve.model === n);
    });
    for (const select of this.el.querySelectorAll("[name=model]")) {
      select.replaceChildren(...this.curves.map((curve) => new Option(curve.name, curve.model)));
      select.value = this.focus?.model;
    }
    this.drawCharts();
    const blanks = () => Array.from({ length: MEASURES }, () => html("td", {}, ""));
    this.part("tbody").replaceChildren(
      ...this.curves.map((curve) => html("tr", {}, html("th", {}, ...named(curve)), ...blanks())),
    );
    this.rankPictures();
  }

  drawCharts() {
    const { grid, chance } = this.view;
    const pr = (this.pr = new Chart("recall (%)", "precision (%)", 0, 1, 100));
    const f = (this.f = new Chart("threshold", "F (%)", grid[0], grid.at(-1)));
    pr.element.append(pr.line([[0, chance], [1, chance]], { class: "chance" }));
    for (const curve of this.curves) {
      const color = curve.colour;
      const rows = curve.cuts.map((cut) => curve.at(cut));
      pr.element.append(pr.line(rows.map((row) => [row.recall, row.precision]), { color }));
      f.element.append(f.line(grid.map((threshold) => [threshold, curve.at(threshold).f]), { color }));
      if (curve.chosen !== null) this.marker({ color, r: 7, class: "ring" })(curve.at(curve.chosen));
    }
    this.rule = f.element.appendChild(f.line([[f.low, 0], [f.low, 1]], { class: "rule" }));
    this.markers = this.curves.map(({ colour }) =>
      this.marker({ color: colour, r: 5, class: "dot", fill: "currentColor" }),
    );
    this.part(".charts").replaceChildren(pr.element, f.element);
  }

  /** A dot on each chart, and the function that moves both to a row of the table. */
  marker(attributes) {
    const [onPr, onF] = [this.pr.dot(attributes), this.f.dot(attributes)];
    return (row) => {
      onPr([row.recall, row.precision]);
      onF([row.threshold, row.f]);
    };
  }

  rankPictures() {
    const truth = this.data.truth[this.choice.label];
    const ranked = (this.focus?.pictured ?? [])
      .map((cut, n) => ({ picture: this.data.pictures[n], truth: truth[n], score: this.focus.cuts[cut] }))
      .sort((a, b) => a.score - b.score);
    this.positives = ranked.filter((picture) => picture.truth === 1);
    this.negatives = ranked.filter((picture) => picture.truth === 0);
  }

  /** A step changes the elements that are there, which is much quicker than making new ones. */
  move() {
    const { grid, stops } = this.view;
    const wanted = this.choice.threshold;
    // A very large set is counted only at its stops, so take the next of those.
    const threshold = stops?.[firstReaching(stops, wanted)] ?? wanted;
    this.control("slider").value = firstReaching(grid, threshold);
    this.control("slider").ariaValueText = this.control("threshold").value = threshold;
    update(this.rule, { points: [0, 1].map((y) => this.f.place([threshold, y])).join(" ") });
    this.curves.forEach((curve, n) => {
      const row = curve.at(threshold);
      const shares = [row.precision, row.recall, row.f, row.accuracy, curve.ap ?? NaN];
      const values = [row.hits, row.alarms, row.misses, row.rejections, ...shares.map(percent)];
      const [, ...cells] = this.part("tbody").rows[n].cells;
      cells.forEach((cell, column) => (cell.firstChild.data = values[column]));
      this.markers[n](row);
    });
    this.showPictures(threshold);
  }

  /** The pictures nearest the threshold, which are the next to change sides. */
  showPictures(threshold) {
    const cut = (ranked) => firstReaching(ranked.map(({ score }) => score), threshold);
    const [hits, alarms, misses] = this.el.querySelectorAll(".strip");
    fillStrip(hits, this.positives.slice(cut(this.positives)));
    fillStrip(alarms, this.negatives.slice(cut(this.negatives)));
    fillStrip(misses, this.positives.slice(0, cut(this.positives)).reverse());
  }
}

/** Each is made once, so that a picture does not blink as it moves along its strip. */
function imageOf(picture) {
  const { name, source } = picture;
  return (picture.image ??= html("img", { decoding: "sync", src: source, alt: name, title: name }));
}

function fillStrip(strip, pictures) {
  strip.lastChild.hidden = pictures.length > 0;
  strip.querySelectorAll("figure").forEach((figure, n) => {
    figure.hidden = n >= pictures.length;
    if (figure.hidden) return;
    const image = imageOf(pictures[n].picture);
    if (figure.firstChild !== image) {
      figure.querySelector("img")?.remove();
      figure.prepend(image);
    }
    figure.lastChild.firstChild.data = rounded(pictures[n].score, 3);
  });
}

/** In a page of its own, with no kernel. */
export async function standalone(el, packed, choice) {
  const inspector = new Inspector(el, await unpack(packed), (change) =>
    inspector.show({ ...inspector.choice, ...change }),
  );
  inspector.show(choice);
}

/** In a notebook, where Python reads and sets the choice too. */
async function render({ model, el }) {
  el.onkeydown = (event) => event.stopPropagation(); // Or JupyterLab would take the arrow keys.
  const inspector = new Inspector(el, await unpack(model.get("packed")), (change) => {
    model.set("choice", { ...model.get("choice"), ...change });
    model.save_changes();
  });
  model.on("change:choice", () => inspector.show(model.get("choice")));
  inspector.show(model.get("choice"));
}

export default { render };
