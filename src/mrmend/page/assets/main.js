// Joins the parts, and listens to the keys.

const ratings = new Ratings(showRatings);
const viewer = new Viewer();
const list = new List(ratings, (scan) => {
  viewer.show(scan);
  viewer.preload(list.neighbour(1));
  showDetails(scan);
  showRatings();
});
const ratingButtons = $("rate").querySelectorAll("[data-rating]");
const say = (message) => ($("status").textContent = message);
const go = (rows) => list.choose(list.neighbour(rows));

function showRatings() {
  const { rating, note } = list.chosen ? ratings.of(list.chosen) : UNRATED;
  for (const control of $("rate").children) control.disabled = !list.chosen;
  for (const button of ratingButtons) press(button, button.dataset.rating === rating);
  if ($("note").value !== note) $("note").value = note;
  const rated = study.scans.filter((scan) => ratings.of(scan).rating).length;
  const unexported = ratings.unexported.length;
  $("progress").textContent =
    `${rated.toLocaleString("en")} of ${study.scans.length.toLocaleString("en")} rated` +
    (unexported ? `, ${counted(unexported, "change")} to export` : "");
  $("export").classList.toggle("due", unexported > 0);
  const notice = !ratings.stored
    ? "This browser is not keeping your ratings. Export them before you leave."
    : ratings.overruled
      ? `The file of ratings was changed elsewhere, and has replaced this browser's for ${counted(ratings.overruled, "scan")}.`
      : "";
  if ($("notice").textContent !== notice) $("notice").textContent = notice;
  $("notice").hidden = !notice;
  list.draw();
}

function rate(rating) {
  const scan = list.chosen;
  if (!scan) return;
  ratings.change(scan, { rating });
  say(`${rating ? `Rated ${rating}` : "Cleared"}: ${scan.name}`);
  if (rating && list.neighbour(1) !== scan) go(1);
  else showRatings();
}

function goToUnrated() {
  const scan = list.nextWhere((scan) => !ratings.of(scan).rating);
  if (scan) list.choose(scan);
  else say("Every scan in the list is rated.");
}

function exportRatings() {
  say(`Exported ${counted(ratings.download(), "row")}. Put ratings.tsv beside this page.`);
  showRatings();
}

for (const button of ratingButtons) {
  const { rating } = button.dataset;
  button.onclick = () => rate(ratings.of(list.chosen).rating === rating ? "" : rating);
}
$("note").oninput = () => {
  ratings.change(list.chosen, { note: $("note").value });
  showRatings();
};
$("next").onclick = () => go(1);
$("previous").onclick = () => go(-1);
$("next-unrated").onclick = goToUnrated;
$("export").onclick = exportRatings;
$("show-help").onclick = () => $("help").showModal();
addEventListener("beforeunload", (event) => {
  if (!ratings.stored && ratings.unexported.length) event.preventDefault();
});

const bound = (bindings) =>
  new Map(bindings.flatMap(([keys, action]) => keys.split(" ").map((key) => [key, action])));
// These act once however long they are held, so that a resting finger rates nothing.
const SINGLE_KEYS = bound([
  ["g 1", () => rate("good")],
  ["d 2", () => rate("doubtful")],
  ["b 3", () => rate("bad")],
  ["x", () => rate("")],
  ["n", () => $("note").focus()],
  ["m", () => viewer.select("mosaic")],
  ["v", () => viewer.toggle("background")],
  ["r", () => viewer.toggle("removed")],
  ["f", () => viewer.toggle("after")],
  ["a", () => $("flicker").click()],
  ["t", () => list.widen()],
  ["e", exportRatings],
  ["/", () => $("search").focus()],
  ["?", () => $("help").showModal()],
]);
const REPEATING_KEYS = bound([
  ["j arrowdown arrowright", () => go(1)],
  ["k arrowup arrowleft", () => go(-1)],
  ["pagedown", () => go(20)],
  ["pageup", () => go(-20)],
  ["end", () => go(Infinity)],
  ["home", () => go(-Infinity)],
  ["u", goToUnrated],
  ["+ =", () => viewer.zoom(1.5)],
  ["-", () => viewer.zoom(1 / 1.5)],
  ["0", () => viewer.zoom(0)],
  ["shift-arrowleft", () => viewer.pan(0.15, 0)],
  ["shift-arrowright", () => viewer.pan(-0.15, 0)],
  ["shift-arrowup", () => viewer.pan(0, 0.15)],
  ["shift-arrowdown", () => viewer.pan(0, -0.15)],
]);

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("help").open) return;
  const [name, { target }] = [event.key.toLowerCase(), event];
  if (target.matches("#note, #search")) {
    if (name === "enter" || name === "escape") $("table").focus();
    return;
  }
  const moves = /^(arrow|page|home|end)/.test(name);
  if (moves && target.closest("select, input, #details")) return;
  const key = moves && event.shiftKey ? `shift-${name}` : name;
  const action = REPEATING_KEYS.get(key) ?? SINGLE_KEYS.get(key);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || REPEATING_KEYS.has(key)) action();
});

list.update();
