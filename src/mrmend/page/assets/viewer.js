// The chosen scan's pictures: zoom, pan and flicker.

const FLICKER_MS = 600;
const MOST_ZOOM = 16;
const SLICES = "The subject's left is on the left.";
const CAPTIONS = {
  mosaic: `${SLICES} Scroll to zoom, and drag to pan.`,
  after: `${SLICES} Before and after share one grey scale.`,
  removed: `Grey is no change; white and black are ±${100 * study.ranges.removed}% of white matter.`,
  background: `Colours show the air, up to ${100 * study.ranges.background}% of white matter.`,
};

const addressesOf = (scan) => JSON.parse($(`pictures-${scan.rank}`).textContent);

class Viewer {
  #wanted = "mosaic"; // It outlasts scans that lack it.
  #images = {};
  #absence = "";
  #timer = null;
  #zoom = 1;
  #x = 0; // The pictures' corner, in widths and heights of the stage.
  #y = 0;

  constructor() {
    for (const button of $("views").querySelectorAll("[data-view]")) {
      button.onclick = () => this.select(button.dataset.view);
    }
    $("flicker").onclick = () => this.flicker(this.#timer === null);
    $("zoom-in").onclick = () => this.zoom(1.5);
    $("zoom-out").onclick = () => this.zoom(1 / 1.5);
    $("zoom-fit").onclick = () => this.zoom(0);
    $("brightness").oninput = ({ target }) => {
      $("pictures").style.filter = `brightness(${2 ** target.value})`;
    };
    this.#followPointer($("stage"));
  }

  get #view() {
    return this.#wanted in this.#images ? this.#wanted : "mosaic";
  }

  /** All of a scan's pictures load at once, so that a flicker has no gap. */
  show(scan) {
    this.#images = {};
    for (const [view, src] of Object.entries(scan ? addressesOf(scan) : {})) {
      const image = element("img", { src, alt: `${view} of ${scan.name}`, "data-view": view });
      image.onerror = () => {
        image.hidden = true;
        this.#draw();
      };
      this.#images[view] = image;
    }
    $("pictures").replaceChildren(...Object.values(this.#images));
    this.#absence = scan ? scan.summary || "This scan has no picture." : "No scan to show.";
    this.zoom(0);
    this.#draw();
  }

  preload(scan) {
    const address = scan && addressesOf(scan).mosaic;
    if (address && !address.startsWith("data:")) new Image().src = address;
  }

  select(view) {
    if (!(view in this.#images)) return;
    if ((view === "background") !== (this.#view === "background")) this.zoom(0);
    this.#wanted = view;
    this.flicker(false);
  }

  toggle(view) {
    this.select(this.#view === view ? "mosaic" : view);
  }

  flicker(on) {
    clearInterval(this.#timer);
    this.#timer = null;
    if (on && this.#images.after) {
      const swap = () => {
        this.#wanted = this.#wanted === "after" ? "mosaic" : "after";
        this.#draw();
      };
      this.#timer = setInterval(swap, FLICKER_MS);
      swap();
    }
    this.#draw();
  }

  /** Zoom about a point of the stage. A factor of 0 fits the picture. */
  zoom(factor, x = 0.5, y = 0.5) {
    const change = clamp(this.#zoom * factor, 1, MOST_ZOOM) / this.#zoom;
    this.#zoom *= change;
    this.pan((x - this.#x) * (1 - change), (y - this.#y) * (1 - change));
  }

  pan(right, down) {
    this.#x = clamp(this.#x + right, 1 - this.#zoom, 0);
    this.#y = clamp(this.#y + down, 1 - this.#zoom, 0);
    const shift = `translate(${100 * this.#x}%, ${100 * this.#y}%)`;
    $("pictures").style.transform = `${shift} scale(${this.#zoom})`;
    $("stage").classList.toggle("zoomed", this.#zoom > 1.001);
  }

  #followPointer(stage) {
    const place = ({ clientX, clientY }) => {
      const { left, top, width, height } = stage.getBoundingClientRect();
      return [(clientX - left) / width, (clientY - top) / height];
    };
    const onWheel = (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoom(Math.exp(-pixels / (event.ctrlKey ? 100 : 400)), ...place(event));
    };
    stage.addEventListener("wheel", onWheel, { passive: false });
    stage.ondblclick = (event) => this.zoom(this.#zoom > 1.001 ? 0 : 3, ...place(event));
    let last;
    stage.onpointerdown = (event) => {
      if (event.button !== 0) return;
      stage.setPointerCapture(event.pointerId);
      last = place(event);
    };
    stage.onpointermove = (event) => {
      if (!event.isPrimary || !stage.hasPointerCapture(event.pointerId)) return;
      const now = place(event);
      this.pan(now[0] - last[0], now[1] - last[1]);
      last = now;
    };
  }

  #draw() {
    const [view, repaired] = [this.#view, "after" in this.#images];
    const image = this.#images[view];
    for (const each of $("pictures").children) each.classList.toggle("shown", each === image);
    for (const button of $("views").querySelectorAll("[data-view]")) {
      button.hidden = !(button.dataset.view in this.#images);
      press(button, button.dataset.view === view);
    }
    $("flicker").hidden = !repaired;
    press($("flicker"), this.#timer !== null);
    $("mosaic-name").textContent = repaired ? "Before" : "Mosaic";
    $("moment").hidden = !repaired || !["mosaic", "after"].includes(view);
    $("moment").textContent = view === "after" ? "After" : "Before";
    $("moment").dataset.view = view;
    $("caption").textContent = $("caption").title = image ? CAPTIONS[view] : "";
    $("no-picture").hidden = Boolean(image) && !image.hidden;
    $("no-picture").textContent = image
      ? "This picture is missing. A large study's page needs the folder of pictures beside it."
      : this.#absence;
  }
}
