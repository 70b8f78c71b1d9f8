// The study's data, and what every part of the page needs. Text only ever enters as text.

const $ = (id) => document.getElementById(id);
const study = JSON.parse($("study").textContent);
study.scans.forEach((scan, rank) => (scan.rank = rank));

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

const element = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const press = (button, pressed) => button.setAttribute("aria-pressed", pressed);

function formatted(measure, value) {
  if (value === null) return "n/a";
  if (measure.percent) return `${(100 * value).toFixed(1)}%`;
  return Math.abs(value) >= 1000 ? value.toFixed(0) : value === 0 ? "0" : value.toPrecision(3);
}

/** The worst limit that a value has reached: "bad", "doubtful" or null. */
function toneOf(measure, value) {
  const { doubtful, bad } = measure;
  const sign = doubtful !== null && bad !== null && bad < doubtful ? -1 : 1;
  const reached = (limit) => value !== null && limit !== null && sign * value >= sign * limit;
  return reached(bad) ? "bad" : reached(doubtful) ? "doubtful" : null;
}
