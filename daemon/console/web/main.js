// The router. The URL fragment, `#/view?name=value`, selects the view and holds all of its state.
import { renderAuditView } from "./audit.js";
import { renderDeadLetterGroupsView, renderDeadLetterListView } from "./dead-letters.js";
import { flattenContent, h, renderEmptyState, renderLink } from "./dom.js";
import { renderJourneyView } from "./journey.js";
import { renderMessageView } from "./message.js";
import { renderOverviewView } from "./overview.js";

/** @type {Map<string, [title: string, view: View]>} */
const VIEWS = new Map([
  ["overview", ["Overview", renderOverviewView]],
  ["dead-letters", ["Dead letters by cause", renderDeadLetterGroupsView]],
  ["dead-letters/list", ["Dead letters", renderDeadLetterListView]],
  ["message", ["Message", renderMessageView]],
  ["journey", ["Journey", renderJourneyView]],
  ["audit", ["Audit log", renderAuditView]],
]);

/** @type {View} */
const renderNotFoundView = () =>
  renderEmptyState("View not found", renderLink("overview", {}, "Go to the overview"));

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const tabs = /** @type {HTMLAnchorElement[]} */ ([...document.querySelectorAll("nav a")]);

function renderCurrentView() {
  const [path, ...query] = location.hash.slice(2).split("?");
  const name = path || "overview";
  const [title, renderView] = VIEWS.get(name) ?? ["Not found", renderNotFoundView];
  document.querySelector("dialog")?.remove();
  document.title = `${title} · Sidepost`;
  for (const tab of tabs) tab.ariaCurrent = `#/${name}`.startsWith(tab.hash) ? "page" : null;
  const content = renderView(Object.fromEntries(new URLSearchParams(query.join("?"))));
  main.replaceChildren(h("h1", {}, title), ...flattenContent(content));
  scrollTo(0, 0);
  const autofocusElement = /** @type {HTMLElement | null} */ (main.querySelector("[autofocus]"));
  (autofocusElement ?? main).focus({ preventScroll: true });
}

/** @param {KeyboardEvent} event */
function handleShortcutKey(event) {
  const isEditing =
    event.target instanceof Element && event.target.closest("input, select, dialog");
  const tab = tabs.find((tab) => tab.ariaKeyShortcuts?.split(" ").includes(event.key));
  if (!tab || isEditing || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (location.hash === tab.hash) renderCurrentView();
  else tab.click();
}

addEventListener("hashchange", renderCurrentView);
addEventListener("keydown", handleShortcutKey);
renderCurrentView();
