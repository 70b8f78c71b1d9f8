// The list of scans, sorted and filtered. Only the rows in sight exist.

const ROW_PX = 28;
const SPARE_ROWS = 6;
const natural = new Intl.Collator("en", { numeric: true }).compare;

/** Names for the list: without their folders and endings, as far as they stay distinct. */
function shortNames() {
  const paths = study.scans.map(({ name }) => name);
  const bare = paths.map((path) => path.replace(/(?<=[^/])\.nii(\.gz)?$/i, ""));
  const files = bare.map((path) => path.slice(path.lastIndexOf("/") + 1) || path);
  return [files, bare].find((names) => new Set(names).size === paths.length) ?? paths;
}

/** A column has a `text` for each scan, a `key` to sort by (null goes last), and maybe a `tone`. */
function columnsOf(ratings) {
  const words = (name, width, text) => ({ name, width, text, key: (scan) => text(scan) || null });
  const ranked = (name, width, text, order) => ({
    name, width, text, tone: text,
    key: (scan) => (text(scan) ? order.indexOf(text(scan)) : null),
  });
  const facts = new Set(study.scans.flatMap((scan) => scan.facts.map(([name]) => name)));
  const repaired = study.scans.some((scan) => scan.after);
  const longest = Math.max(8, ...study.verdicts.map((verdict) => verdict.length));
  const names = shortNames();
  return [
    { ...words("scan", 70, (scan) => scan.name), text: (scan) => names[scan.rank] },
    ranked("verdict", 7 * longest + 20, (scan) => scan.verdict, study.verdicts),
    ranked("rating", 72, (scan) => ratings.of(scan).rating, [...RATINGS].reverse()),
    words("reasons", 130, (scan) => scan.reasons.join(", ")),
    ...study.measures.map((measure, at) => ({
      name: measure.name,
      title: measure.description,
      width: Math.max(repaired ? 124 : 64, 8 * measure.name.length + 26),
      number: true,
      onRequest: !measure.in_table,
      key: (scan) => scan.values[at],
      tone: (scan) => toneOf(measure, (scan.after ?? scan.values)[at]),
      text: (scan) =>
        [scan.values, scan.after]
          .filter((values) => values && values[at] !== null)
          .map((values) => formatted(measure, values[at]))
          .join(" → "),
    })),
    words("marks", 130, (scan) => scan.marks.join(", ")),
    ...[...facts].map((name) =>
      words(name, 110, (scan) => scan.facts.find(([fact]) => fact === name)?.[1] ?? ""),
    ),
    words("note", 160, (scan) => ratings.of(scan).note),
  ];
}

class List {
  scans = [];
  chosen;
  #verdict = null;
  #sorted = null;
  #descending = false;
  #wide = false;
  #ratings;
  #onChoose;
  #columns;
  #shown;

  constructor(ratings, onChoose) {
    this.#ratings = ratings;
    this.#onChoose = onChoose;
    this.#columns = columnsOf(ratings);
    $("order").append(...this.#columns.map(({ name }, at) => new Option(`By ${name}`, at)));
    const reasons = [...new Set(study.scans.flatMap((scan) => scan.reasons))].sort();
    $("reason").append(...reasons.map((reason) => new Option(reason, reason)));
    for (const verdict of study.verdicts) this.#addVerdict(verdict);
    for (const id of ["search", "reason", "rated"]) $(id).oninput = () => this.update();
    $("order").onchange = () => this.#sortBy(this.#columns[$("order").value] ?? null);
    $("widen").onclick = () => this.widen();
    $("rows").onclick = ({ target }) => {
      const row = target.closest(".row");
      if (row) this.choose(study.scans[row.dataset.rank]);
    };
    $("table").onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe($("table"));
    this.#drawHeadings();
  }

  /** Filter and sort. A new rating does neither, so that a slip can be taken back. */
  update(keepChoice = true) {
    this.scans = study.scans.filter(this.#filter());
    if (this.#sorted) {
      const keys = study.scans.map(this.#sorted.key);
      this.scans.sort((one, other) => {
        const [a, b] = [keys[one.rank], keys[other.rank]];
        if (a === null || b === null) return (a === null) - (b === null);
        return (typeof a === "string" ? natural(a, b) : a - b) * (this.#descending ? -1 : 1);
      });
    }
    $("rows").style.height = `${this.scans.length * ROW_PX}px`;
    $("table").setAttribute("aria-rowcount", this.scans.length + 1);
    const all = counted(study.scans.length, "scan");
    const some = this.scans.length.toLocaleString("en");
    $("count").textContent = this.scans.length < study.scans.length ? `${some} of ${all}` : all;
    const kept = keepChoice && this.scans.includes(this.chosen);
    this.choose(kept ? this.chosen : (this.scans[0] ?? null));
  }

  choose(scan) {
    const [table, top] = [$("table"), this.scans.indexOf(scan) * ROW_PX];
    table.scrollTop = clamp(table.scrollTop, top + 3 * ROW_PX - table.clientHeight, top);
    const changed = scan !== this.chosen;
    this.chosen = scan;
    this.draw();
    if (changed) this.#onChoose(scan);
  }

  /** The scan some rows on from the chosen one, or at that end of the list. */
  neighbour(rows) {
    const at = clamp(this.scans.indexOf(this.chosen) + rows, 0, this.scans.length - 1);
    return this.scans[at] ?? null;
  }

  nextWhere(wanted) {
    const at = this.scans.indexOf(this.chosen) + 1;
    return [...this.scans.slice(at), ...this.scans.slice(0, at)].find(wanted);
  }

  widen() {
    this.#wide = document.querySelector("main").classList.toggle("wide");
    press($("widen"), this.#wide);
    this.#drawHeadings();
    this.draw();
  }

  draw() {
    const table = $("table");
    const first = Math.max(0, Math.floor(table.scrollTop / ROW_PX) - SPARE_ROWS);
    const count = Math.ceil(table.clientHeight / ROW_PX) + 2 * SPARE_ROWS;
    const scans = this.scans.slice(first, first + count);
    $("rows").replaceChildren(...scans.map((scan, at) => this.#row(scan, first + at)));
    const active = scans.includes(this.chosen) ? `row-${this.chosen.rank}` : "";
    table.setAttribute("aria-activedescendant", active);
  }

  #row(scan, at) {
    const cells = this.#shown.map(({ text, tone, number }) =>
      element(
        "div",
        { role: "gridcell", class: number && "number", "data-tone": tone?.(scan), title: text(scan) },
        element("bdi", {}, text(scan)),
      ),
    );
    cells[0].title = scan.name;
    const state = { "aria-rowindex": at + 2, "aria-selected": scan === this.chosen };
    const identity = { id: `row-${scan.rank}`, "data-rank": scan.rank, "data-tone": scan.verdict };
    const row = element("div", { class: "row", role: "row", ...identity, ...state }, ...cells);
    row.style.top = `${at * ROW_PX}px`;
    return row;
  }

  #drawHeadings() {
    const [name, verdict, rating] = this.#columns;
    const second = [null, name, rating].includes(this.#sorted) ? verdict : this.#sorted;
    this.#shown = this.#wide
      ? this.#columns.filter((column) => !column.onRequest || column === this.#sorted)
      : [name, second, rating];
    const [least, ...widths] = this.#shown.map(({ width }) => width);
    const first = this.#wide ? 240 : least;
    const style = $("table").style;
    style.setProperty("--columns", `minmax(${first}px, 1fr) ${widths.join("px ")}px`);
    style.setProperty("--least", `${widths.reduce((sum, width) => sum + width, first)}px`);
    $("headings").replaceChildren(...this.#shown.map((column) => this.#heading(column)));
  }

  #heading(column) {
    const button = element("button", { title: column.title }, column.name);
    button.onclick = () => {
      this.#sortBy(column);
      $("headings").querySelector("[aria-sort] button").focus();
    };
    const sort = column !== this.#sorted ? null : this.#descending ? "descending" : "ascending";
    const attributes = { role: "columnheader", class: column.number && "number", "aria-sort": sort };
    return element("div", attributes, button);
  }

  #sortBy(column) {
    this.#descending = column === this.#sorted ? !this.#descending : Boolean(column?.number);
    this.#sorted = column;
    $("order").value = column ? this.#columns.indexOf(column) : "";
    this.#drawHeadings();
    this.update(false);
  }

  #addVerdict(verdict) {
    const count = study.scans.filter((scan) => scan.verdict === verdict).length;
    if (!count) return;
    const attributes = { "data-tone": verdict, "aria-pressed": false, title: "Show only these" };
    const button = element("button", attributes, `${count.toLocaleString("en")} ${verdict}`);
    button.onclick = () => {
      this.#verdict = this.#verdict === verdict ? null : verdict;
      for (const each of $("verdicts").children) press(each, each.dataset.tone === this.#verdict);
      this.update();
    };
    $("verdicts").append(button);
  }

  #filter() {
    const words = tidied($("search").value).toLowerCase().split(" ").filter(Boolean);
    const [reason, rated] = [$("reason").value, $("rated").value];
    return (scan) => {
      const { rating, note } = this.#ratings.of(scan);
      if (this.#verdict && scan.verdict !== this.#verdict) return false;
      if (reason && !scan.reasons.includes(reason)) return false;
      if (rated && ![rating, rating ? "rated" : "unrated"].includes(rated)) return false;
      if (!words.length) return true;
      const facts = scan.facts.map(([, fact]) => fact);
      const texts = [scan.name, scan.summary, note, ...scan.reasons, ...scan.marks, ...facts];
      const text = texts.join(" ").normalize("NFC").toLowerCase();
      return words.every((word) => text.includes(word));
    };
  }
}
