// The overview: each service's health, topology, held keys and replicas, refreshed by polling.
import { callApi, renderEachService } from "./api.js";
import { renderChangeButton } from "./change.js";
import {
  div,
  flattenContent,
  h,
  renderAsync,
  renderBadge,
  renderCard,
  renderError,
  renderLink,
  renderLoadingIndicator,
  renderTable,
} from "./dom.js";
import {
  formatCount,
  formatDuration,
  formatPlural,
  formatTypeName,
  parseSeconds,
  renderExcerpt,
  renderKeyLink,
  toUnixSeconds,
} from "./format.js";
import { renderTopology } from "./topology.js";

const REFRESH_INTERVAL_MS = 2000;

/** @param {StatusResponse} status */
function renderHeldKeys({ service, held_keys: held, at }) {
  /** @type {(operation: "retry" | "reject", key: HeldKey) => Content} */
  const renderActionButton = (operation, { id, type, direction, handler }) => {
    const request = { filter: { id, direction, handler } };
    return renderChangeButton({
      operation,
      service,
      request,
      subject: `this ${formatTypeName(type)}`,
    });
  };
  /** @type {(delaySeconds: number) => string} */
  const formatDueTime = (delaySeconds) =>
    delaySeconds > 0 ? `in ${formatDuration(delaySeconds)}` : "due";
  return [
    h("h3", {}, "Held keys"),
    renderTable(held, {
      Key: ({ key }) => renderKeyLink(key),
      Event: ({ id, type }) => renderLink("message", { service, id }, formatTypeName(type)),
      "Held by": ({ handler, topic }) => handler || `outbox, ${topic}`,
      "Last error": ({ last_error }) => renderExcerpt(last_error),
      "#Attempts": ({ attempts }) => formatCount(attempts),
      "#Age": ({ age }) => formatDuration(parseSeconds(age)),
      "#Next attempt": ({ due_at }) =>
        due_at && formatDueTime(toUnixSeconds(due_at) - toUnixSeconds(at)),
      "#": (key) =>
        div("actions", renderActionButton("retry", key), renderActionButton("reject", key)),
    }),
  ];
}

/** @param {StatusResponse} status */
function renderReplicas({ replicas: rows, at }) {
  return [
    h("h3", {}, "Replicas"),
    renderTable(rows, {
      Host: ({ host }) => host,
      Health: ({ live, health }) => renderBadge(live ? health || "starting" : "gone"),
      Work: ({ relay, attached }) => [...(relay ? ["relay"] : []), ...attached].join(", ") || "–",
      Version: ({ version }) => version,
      "#Up": ({ started_at }) => formatDuration(toUnixSeconds(at) - toUnixSeconds(started_at)),
    }),
  ];
}

/** @param {string} service */
async function renderStatusCard(service) {
  const status = await callApi("status", service);
  const deadLetterCount = status.inbox_dead_letters + status.outbox_dead_letters;
  const deadLettersLink = renderLink(
    "dead-letters",
    { service },
    formatPlural(deadLetterCount, "dead letter"),
  );
  deadLettersLink.className = `align-end ${deadLetterCount ? "danger" : "muted"}`;
  const problems = status.problems.map((problem) => h("li", {}, problem));
  return renderCard(
    [h("h2", {}, service), renderBadge(status.health), deadLettersLink],
    problems.length > 0 && div("notice warning", h("ul", {}, problems)),
    renderTopology(status),
    status.held_keys.length > 0 && renderHeldKeys(status),
    status.replicas.length > 0 && renderReplicas(status),
  );
}

/**
 * Replaces the children of `container`, preserving keyboard focus and horizontal scroll offsets.
 * @type {(container: HTMLElement, content: Content) => void}
 */
function replaceContent(container, content) {
  const listControls = () =>
    /** @type {HTMLElement[]} */ ([...container.querySelectorAll("a, button")]);
  const listScrollAreas = () => [...container.querySelectorAll(".scroll")];
  const focused = listControls().find((control) => control === document.activeElement);
  const listIdenticalControls = () =>
    listControls().filter((control) => control.outerHTML === focused?.outerHTML);
  const focusIndex = focused ? listIdenticalControls().indexOf(focused) : -1;
  const offsets = listScrollAreas().map((scrollArea) => scrollArea.scrollLeft);
  container.replaceChildren(...flattenContent(content));
  listIdenticalControls()[focusIndex]?.focus({ preventScroll: true });
  listScrollAreas().forEach((scrollArea, i) => (scrollArea.scrollLeft = offsets[i] ?? 0));
}

/** @param {string} service */
function renderPollingCard(service) {
  const container = div("", renderLoadingIndicator());
  const isUserInteracting = () =>
    document.querySelector("dialog") || getSelection()?.type === "Range";
  const updateCard = async () => {
    const content = await renderStatusCard(service).catch((error) =>
      renderCard([h("h2", {}, service), renderBadge("unknown")], renderError(error)),
    );
    if (!isUserInteracting()) replaceContent(container, content);
    setTimeout(pollStatus, REFRESH_INTERVAL_MS);
  };
  const pollStatus = () => {
    if (!container.isConnected) return;
    if (document.hidden) setTimeout(pollStatus, REFRESH_INTERVAL_MS);
    else updateCard();
  };
  updateCard();
  return container;
}

/** @type {View} */
export const renderOverviewView = (query) =>
  renderAsync(renderEachService(query, renderPollingCard));
