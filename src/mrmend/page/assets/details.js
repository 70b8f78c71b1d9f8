// What is known about the chosen scan, and where it lies in each measure's distribution.

const BINS = 48;

class Distribution {
  constructor(measure, at) {
    this.measure = measure;
    this.at = at;
    const known = (values) => values.filter((value) => value !== null).sort((a, b) => a - b);
    this.values = known(study.scans.map((scan) => scan.values[at]));
    // In a large study the last hundredth at either end may not squash the rest.
    const tail = Math.floor(this.values.length / 100);
    const after = known(study.scans.map((scan) => scan.after?.[at] ?? null));
    const ends = [this.values, after].flatMap((v) => [v[tail] ?? null, v.at(-1 - tail) ?? null]);
    const span = known([...ends, measure.doubtful, measure.bad]);
    const margin = 0.04 * (span.at(-1) - span[0]) || 1;
    [this.low, this.high] = [span[0] - margin, span.at(-1) + margin];
    const counts = new Array(BINS).fill(0);
    for (const value of this.values) counts[Math.min(BINS - 1, Math.floor(this.#place(value)))] += 1;
    const most = Math.max(3, ...counts);
    this.bars = counts.map((n, x) => `M${x} 1h.85v${-0.9 * Math.sqrt(n / most)}h-.85z`).join("");
  }

  #place(value) {
    return BINS * clamp((value - this.low) / (this.high - this.low), 0, 1);
  }

  #line(value, attributes) {
    if (value === null) return "";
    const x = this.#place(value);
    return shape("line", { x1: x, x2: x, y1: 0, y2: 1, ...attributes });
  }

  #explanation(value) {
    const { measure, values } = this;
    const limits = ["doubtful", "bad"].filter((limit) => measure[limit] !== null);
    const [least, median, most] = [0, values.length >> 1, values.length - 1].map((at) =>
      formatted(measure, values[at]),
    );
    return [
      measure.description,
      ...limits.map((limit) => `The limit for ${limit} is ${formatted(measure, measure[limit])}.`),
      `The study runs from ${least} to ${most}, with a median of ${median}.`,
      value === null ? "" : `Scans that are higher: ${values.filter((v) => v > value).length}.`,
    ].join(" ");
  }

  draw(scan) {
    const { measure, at } = this;
    const [before, after] = [scan.values[at], scan.after?.[at] ?? null];
    const number = (value) =>
      element("span", { "data-tone": toneOf(measure, value) }, formatted(measure, value));
    const numbers = element("span", {}, number(before));
    if (after !== null) numbers.append(" → ", number(after));
    if (before !== null && measure.unit && !(measure.percent && measure.unit.startsWith("%"))) {
      numbers.append(element("span", { class: "quiet" }, ` ${measure.unit}`));
    }
    const chart = shape(
      "svg",
      { viewBox: `0 0 ${BINS} 1`, preserveAspectRatio: "none", "aria-hidden": true },
      shape("path", { d: this.bars }),
      this.#line(measure.doubtful, { "data-tone": "doubtful" }),
      this.#line(measure.bad, { "data-tone": "bad" }),
      this.#line(before, { class: "own" }),
      this.#line(after, { class: "after" }),
    );
    const heading = element("p", {}, element("span", {}, measure.name), numbers);
    return element(
      "details",
      { class: "measure" },
      element("summary", { title: measure.description }, heading, chart),
      element("p", { class: "quiet" }, this.#explanation(before)),
    );
  }
}

const distributions = study.measures
  .map((measure, at) => new Distribution(measure, at))
  .filter(({ values }) => values.length);

function showDetails(scan) {
  const { name = "", summary = "", marks = [], notes = [], facts = [], values = [] } = scan ?? {};
  $("name").textContent = name;
  $("summary").textContent = summary;
  $("badges").replaceChildren(
    ...(scan ? [element("span", { class: "badge", "data-tone": scan.verdict }, scan.verdict)] : []),
    ...marks.map((mark) => element("span", { class: "badge quiet" }, mark)),
  );
  $("notes").replaceChildren(...notes.map((note) => element("li", {}, note)));
  $("facts").replaceChildren(
    ...facts.flatMap(([term, fact]) => [element("dt", {}, term), element("dd", {}, fact)]),
  );
  // The measures that gave the verdict come first.
  const shown = values.some((value) => value !== null) ? [...distributions] : [];
  const isReason = ({ measure }) => scan.reasons.includes(measure.name);
  shown.sort((one, other) => isReason(other) - isReason(one));
  $("measures").replaceChildren(...shown.map((distribution) => distribution.draw(scan)));
}
