// Every view works without this file. It adds keys, copying, a window to drag and the live tail.
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

// Keys. A control names its own with data-key, and j and k walk whatever has data-stop.
let prefix = "";
addEventListener("keydown", (event) => {
  if (event.target.matches("input, select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.key === "Shift") return;
  const keys = prefix + event.key;
  prefix = keys === "g" ? "g " : "";
  const control = all("[data-key]").find((each) => each.dataset.key === keys);
  if (keys === "j" || keys === "k") step(keys === "j" ? 1 : -1);
  else if (control?.matches("input, form button")) control.focus(); // no action by a slip of a finger
  else if (control) control.click();
  else return;
  event.preventDefault();
});

function step(by) {
  const stops = all("[data-stop]").filter((each) => !each.closest("details:not([open])"));
  const at = stops.findIndex((each) => each.contains(document.activeElement));
  const next = at < 0 ? stops.find((each) => each.getBoundingClientRect().top >= 0) : stops[at + by];
  if (next && !next.matches("a")) next.tabIndex = -1;
  next?.focus();
}

// Copying. Over plain HTTP a browser offers no clipboard, but still copies a selection.
for (const button of all("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source);
    const written = navigator.clipboard?.writeText(source.textContent).then(() => true, () => false);
    const copied = (await written) || document.execCommand("copy");
    button.textContent = copied ? "Copied" : "Selected: press Ctrl-C";
  });
}

// A slow action says that it is under way, and is not sent twice. Leaving the page cancels a replay.
for (const button of all("[data-busy]")) {
  const label = button.textContent;
  const cancel = button.form.querySelector("[data-cancel]") ?? {};
  button.form.addEventListener("submit", (event) => {
    if (button.ariaBusy) event.preventDefault();
    button.ariaBusy = "true";
    button.textContent = button.dataset.busy;
    cancel.hidden = false;
  });
  addEventListener("pageshow", () => {
    button.ariaBusy = null;
    button.textContent = label;
    cancel.hidden = true;
  });
}

// While a dialog is open, Tab stays out of the page behind it.
for (const dialog of all("[popover]")) {
  dialog.addEventListener("beforetoggle", (event) => {
    for (const behind of all("main, .top .bar, .skip")) behind.inert = event.newState === "open";
  });
}

one("#zones")?.prepend(new Option("this browser's", Intl.DateTimeFormat().resolvedOptions().timeZone));

// The first mark comes into sight, unless that would push its finding out: a phone quotes it there.
const mark = one("[data-first-mark] mark.found") ?? (!one(".quoted")?.offsetParent && one("[data-first-mark] mark"));
if (mark && !location.hash) mark.scrollIntoView({ block: "nearest" });

// Dragging over the histogram joins the windows of its first and last bar.
let anchor = null;
const barAt = (event) => event.target.closest?.("#histogram a");
addEventListener("mousedown", (event) => {
  anchor = event.button === 0 ? barAt(event) : null;
  if (anchor) event.preventDefault();
});
addEventListener("mouseover", (event) => {
  if (!anchor || !barAt(event)) return;
  const bars = all("#histogram a");
  const ends = [bars.indexOf(anchor), bars.indexOf(barAt(event))];
  bars.forEach((bar, at) => bar.classList.toggle("picked", at >= Math.min(...ends) && at <= Math.max(...ends)));
});
addEventListener("mouseup", () => {
  const picked = all("#histogram .picked").map((bar) => new URL(bar.getAttribute("href"), location));
  anchor = null;
  if (picked.length < 2) return;
  picked[0].searchParams.set("until", picked.at(-1).searchParams.get("until"));
  location.assign(picked[0]);
});

// The live tail. Rows come rendered and escaped from the server, as on any page.
const TAIL_PAUSE_MS = 2000;
const TAIL_PATIENCE_MS = 15000;
const MOST_ROWS = 300;

async function tail(rows, status) {
  let trouble = "";
  try {
    if (!document.hidden) await fetchRows(rows);
  } catch (error) {
    trouble = error instanceof TypeError || error.name === "TimeoutError" ? "the sidecar does not answer" : error.message;
  }
  status.textContent = trouble && `The list is not live: ${trouble}. Trying again.`;
  status.hidden = !trouble;
  setTimeout(tail, TAIL_PAUSE_MS, rows, status);
}

async function fetchRows(rows) {
  const open = all("tr[data-open]").map((row) => row.id.replace("row-", ""));
  const address = `${rows.dataset.tail}&open=${open.slice(0, 20)}`;
  const response = await fetch(address, { redirect: "manual", signal: AbortSignal.timeout(TAIL_PATIENCE_MS) });
  if (response.type === "opaqueredirect") throw new Error("the login has ended, so reload");
  if (!response.ok) throw new Error(`the sidecar answered ${response.status}`);
  const news = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = news.querySelector("[data-tail]");
  for (const row of [...fresh.rows].reverse()) insert(rows, row);
  if (rows.rows.length > MOST_ROWS) trim(rows);
  rows.dataset.tail = fresh.dataset.tail;
  const overview = one("#overview");
  if (!anchor && !overview.matches(":focus-within")) overview.replaceWith(news.querySelector("#overview"));
}

const startOf = (row) => row.querySelector("time").dateTime;

// By its start, as on any page. One that began before the last row belongs to the older ones.
function insert(rows, row) {
  const listed = document.getElementById(row.id); // before its end
  if (listed) return listed.replaceWith(row);
  const next = [...rows.rows].find((each) => startOf(each) <= startOf(row));
  if (!next && !one("#older").hidden) return;
  row.classList.add("fresh");
  rows.insertBefore(row, next ?? null);
  one("#nothing")?.remove();
  rows.closest("table").hidden = false;
}

// The rows that go are still a click away.
function trim(rows) {
  for (const row of [...rows.rows].slice(MOST_ROWS)) row.remove();
  const older = one("#older");
  const address = new URL(older.href);
  address.searchParams.delete("cursor");
  address.searchParams.set("until", startOf(rows.lastElementChild));
  Object.assign(older, { href: address, hidden: false });
}

if (one("[data-tail]")) tail(one("[data-tail]"), one("#tail-status"));

// Home keeps itself current. A green page that is old must not pass for a good one.
const HOME_PAUSE_MS = 10000;
const HOME_PATIENCE_MS = 20000;

async function renewHome() {
  const response = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(HOME_PATIENCE_MS) });
  if (response.type === "opaqueredirect") throw new Error("the login has ended, so reload");
  if (!response.ok) throw new Error(`dgxlens answered ${response.status}`);
  const news = new DOMParser().parseFromString(await response.text(), "text/html");
  const [shown, fresh] = [one("#current"), news.querySelector("#current")];
  document.title = news.title;
  if (!getSelection().isCollapsed && shown.contains(getSelection().anchorNode)) {
    return shown.querySelector(".headline").replaceWith(fresh.querySelector(".headline")); // someone is copying
  }
  const focused = shown.contains(document.activeElement) && document.activeElement.getAttribute("href");
  const folds = fresh.querySelectorAll("details");
  shown.querySelectorAll("details").forEach((fold, at) => folds[at]?.toggleAttribute("open", fold.open));
  shown.replaceWith(fresh);
  [...fresh.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function keepHomeCurrent(status) {
  const trouble = await renewHome().then(() => "", (error) => (error.name === "Error" ? error.message : "dgxlens does not answer"));
  status.textContent = trouble && `This page is out of date: ${trouble}. Trying again.`;
  status.hidden = !trouble;
  document.body.classList.toggle("stale", Boolean(trouble));
  if (trouble) document.title = "Out of date · dgxlens";
  setTimeout(keepHomeCurrent, HOME_PAUSE_MS, status);
}

if (one("#stale")) setTimeout(keepHomeCurrent, HOME_PAUSE_MS, one("#stale"));
