// Refreshing and keyboard shortcuts. Every page works without them.
const REFRESH_MS = 5000;
const TIMEOUT_MS = 15000;
// Rows must not move while someone is aiming at one.
const POINTER_REST_MS = 1500;
// Long enough to copy text, but a forgotten selection must not freeze the page.
const SELECTION_MS = 30000;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const served = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));
let pointerMovedAt = -Infinity;
let selectedAt = -Infinity;

function inUse(region) {
  const selection = getSelection();
  const selecting = !selection.isCollapsed && performance.now() - selectedAt < SELECTION_MS;
  if (selecting && selection.containsNode(region, true)) return true;
  return region.matches(":hover") && performance.now() - pointerMovedAt < POINTER_REST_MS;
}

function replace(region, fresh) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const twin = (link) => all("a", region).find((other) => other.href === link.href);
  const top = focused?.getBoundingClientRect().top;
  const opened = all("details[open]", region).map((details) => details.id);
  const scrolled = all(".wide", region).map((box) => box.scrollLeft);
  served.set(region.id, fresh.innerHTML);
  region.replaceChildren(...fresh.childNodes);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  all(".wide", region).forEach((box, index) => (box.scrollLeft = scrolled[index] ?? 0));
  const again = focused && (focused.id ? document.getElementById(focused.id) : twin(focused));
  if (!again) return;
  again.focus({ preventScroll: true });
  if (scrollY > 0 && top >= 0 && top < innerHeight) {
    scrollBy(0, again.getBoundingClientRect().top - top);
  }
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const showsOutage = document.body.dataset.status === "503";
  if (response.status === 401 || (response.ok && showsOutage)) return location.reload();
  if (response.status === 503) return showsOutage ? "" : "Redis cannot be reached.";
  if (!response.ok) return `The console answered ${response.status}.`;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && fresh.innerHTML !== served.get(region.id) && !inUse(region)) replace(region, fresh);
  }
}

async function keepFresh() {
  const banner = document.getElementById("stale");
  let freshAt = new Date();
  for (;;) {
    await new Promise((resolve) => {
      setTimeout(resolve, REFRESH_MS);
      document.onvisibilitychange = resolve;
    });
    if (document.hidden) continue;
    const problem = await refresh().catch(() => "The console cannot be reached.");
    if (!problem) freshAt = new Date();
    const since = freshAt.toISOString().slice(11, 19);
    banner.textContent = problem ? `${problem} This page is as it was at ${since} UTC.` : "";
    banner.hidden = !problem;
  }
}

function step(by) {
  const rows = all("a.row");
  const at = rows.indexOf(document.activeElement);
  rows[Math.min(Math.max(at + by, 0), rows.length - 1)]?.focus();
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    event.preventDefault();
    return document.activeElement.blur();
  }
  const typing = event.target.matches("input");
  if (typing || (event.repeat && !"jk".includes(event.key))) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") return step(event.key === "j" ? 1 : -1);
  const target = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  target.focus();
  if (target.matches("input")) target.select();
  else target.click();
});
addEventListener("pointermove", () => (pointerMovedAt = performance.now()));
document.addEventListener("selectionchange", () => (selectedAt = performance.now()));
addEventListener("change", (event) => {
  if (!event.target.matches(".filters select")) return;
  sessionStorage.filter = event.target.name;
  event.target.form.requestSubmit();
});
addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Choosing a filter loads a page; the keyboard should still be on that filter.
all(".filters select").find((select) => select.name === sessionStorage.filter)?.focus();
delete sessionStorage.filter;
if ("refresh" in document.body.dataset) keepFresh();
