// Ratings: those of the file, those made in this browser, and their export.

const RATINGS = ["good", "doubtful", "bad"];
const UNRATED = { rating: "", note: "" };
const tidied = (note) => note.normalize("NFC").trim().replace(/\s+/g, " ");
const signature = ({ rating, note }) => `${rating}:${tidied(note)}`;

/**
 * Each scan's record is {rating, note, known}. `known` lists what this browser has read from the
 * file or exported, oldest first. A file that says anything else was changed elsewhere, and wins.
 */
class Ratings {
  stored = true;
  overruled = 0;
  #records = new Map();

  constructor(onChangeElsewhere) {
    for (const scan of study.scans) this.#records.set(scan, this.#reconciled(scan));
    addEventListener("storage", ({ key }) => {
      const scan = study.scans.find((scan) => this.#key(scan) === key);
      const record = scan && this.#load(scan);
      if (!record) return;
      this.#records.set(scan, record);
      onChangeElsewhere();
    });
  }

  of(scan) {
    return this.#records.get(scan);
  }

  change(scan, changes) {
    this.#records.set(scan, { ...this.of(scan), ...changes });
    this.#save(scan, this.of(scan));
  }

  get unexported() {
    return study.scans.filter((scan) => this.#isUnexported(scan));
  }

  download() {
    const rows = new Map(study.otherRatings.map((row) => [row.written, row]));
    for (const scan of study.scans) {
      const { rating, note } = this.of(scan);
      if (rating || tidied(note)) rows.set(scan.written, { ...scan, rating, note });
    }
    const lines = [...rows.values()].map(({ written, rating, note, content }) =>
      [written, rating, tidied(note), content && study.contentPrefix + content].map(cell).join("\t"),
    );
    // Without the byte-order mark, Excel misreads whatever is not ASCII.
    const text = ["\ufeffscan\trating\tnote\tcontent", ...lines, ""].join("\n");
    const href = URL.createObjectURL(new Blob([text], { type: "text/tab-separated-values" }));
    element("a", { href, download: "ratings.tsv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    for (const scan of this.unexported) {
      this.change(scan, { known: [...this.of(scan).known, signature(this.of(scan))] });
    }
    return rows.size;
  }

  #isUnexported(scan) {
    return signature(this.of(scan)) !== this.of(scan).known.at(-1);
  }

  #reconciled(scan) {
    const filed = scan.filed ?? UNRATED;
    const fresh = { ...filed, known: [signature(filed)] };
    const own = this.#load(scan);
    if (!own) return fresh;
    if (signature(own) !== signature(filed)) {
      if (own.known.includes(signature(filed))) return own;
      if (!scan.filed) return { ...own, known: fresh.known };
      this.overruled += 1;
    }
    this.#save(scan, fresh);
    return fresh;
  }

  // Pages on one disk may share their storage, so the key says which page this is.
  #key(scan) {
    return JSON.stringify(["mrmend", location.pathname, scan.name, scan.content]);
  }

  #load(scan) {
    try {
      const record = JSON.parse(localStorage.getItem(this.#key(scan)));
      const rated = record?.rating === "" || RATINGS.includes(record?.rating);
      return rated && typeof record.note === "string" && Array.isArray(record.known) ? record : null;
    } catch (error) {
      if (!(error instanceof SyntaxError)) this.stored = false;
      return null;
    }
  }

  #save(scan, record) {
    try {
      localStorage.setItem(this.#key(scan), JSON.stringify(record));
    } catch {
      this.stored = false;
    }
  }
}

/** A cell that no spreadsheet runs as a formula, or splits. */
function cell(text) {
  const safe = /^[-=+@]/.test(text) ? `'${text}` : text;
  return /[",;]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}
