// The journey view: the events of a key, a correlation id or an event id, across all services.
import { callApi } from "./api.js";
import {
  buildViewUrl,
  div,
  getStateClass,
  h,
  renderAsync,
  renderBadge,
  renderCard,
  renderEmptyState,
  renderField,
  renderLink,
  renderPagination,
  renderSearchForm,
  renderSelect,
  renderTable,
  span,
} from "./dom.js";
import {
  formatDuration,
  formatPlural,
  formatTypeName,
  parseSeconds,
  renderExcerpt,
  renderKeyLink,
  renderTimestamp,
  toUnixSeconds,
} from "./format.js";

/** @type {Record<string, string>} */
const SEARCH_FIELD_LABELS = { key: "Key", correlation_id: "Correlation id", id: "Event id" };

const MAX_INDENT_DEPTH = 8;

/** @type {(hop: Hop) => string} */
function formatHopName({ stage, service, handler }) {
  if (stage === "publish") return `${service} publishes`;
  return stage === "kafka" ? `Kafka to ${service}` : `${service} handles: ${handler}`;
}

/**
 * Renders a causation tree, with one bar for each hop on a shared time axis.
 * @param {JourneyNode[]} tree
 */
function renderWaterfall(tree) {
  const timestamps = tree.flatMap(({ hops }) =>
    hops.flatMap(({ started_at, took }) =>
      started_at ? [toUnixSeconds(started_at), toUnixSeconds(started_at) + parseSeconds(took)] : [],
    ),
  );
  const startSeconds = Math.min(...timestamps);
  const totalSeconds = Math.max(0, Math.max(...timestamps) - startSeconds);

  /** @type {(step: TimedStep, stage: string) => HTMLElement} */
  const renderBar = ({ started_at, took, state }, stage) => {
    if (!started_at || !totalSeconds) return div("track");
    const bar = div(`bar ${stage} ${getStateClass(state)}`);
    bar.style.left = `${(100 * (toUnixSeconds(started_at) - startSeconds)) / totalSeconds}%`;
    bar.style.width = `${(100 * parseSeconds(took)) / totalSeconds}%`;
    return div("track", bar);
  };
  /** @param {TimedStep} step */
  const renderDuration = (step) =>
    div("number", step.took ? formatDuration(parseSeconds(step.took)) : "–");
  /** @param {Hop} hop */
  const renderHopRows = (hop) => [
    div(
      "hop",
      div("hop-name", formatHopName(hop)),
      div(
        "",
        renderBadge(hop.state),
        hop.attempts > 1 && span("muted", ` ${hop.attempts} attempts`),
      ),
      renderDuration(hop),
      renderBar(hop, hop.stage),
      hop.last_error && div("hop-error", renderExcerpt(hop.last_error)),
    ),
    hop.timed_attempts.map((attempt) =>
      div(
        "hop attempt muted",
        div("hop-name", `attempt ${attempt.number}`),
        div("", renderBadge(attempt.state)),
        renderDuration(attempt),
        renderBar(attempt, hop.stage),
      ),
    ),
  ];

  const events = tree.map(({ depth, id, type, topic, key, hops }) => {
    const name = renderLink("message", { service: hops[0]?.service, id }, formatTypeName(type));
    const event = div("event", h("strong", {}, name), renderKeyLink(key), span("muted", topic));
    const item = h("li", { ariaLevel: String(depth + 1) }, event, hops.map(renderHopRows));
    item.classList.toggle("nested", depth > 0);
    item.style.setProperty("--depth", String(Math.min(depth, MAX_INDENT_DEPTH)));
    return item;
  });
  const axis = div(
    "axis muted",
    span("", timestamps.length > 0 && "0"),
    span("", formatDuration(totalSeconds)),
  );
  return div("scroll", div("waterfall", div("hop", axis), h("ol", {}, events)));
}

/**
 * Splits `nodes`, which are in pre-order, into one array for each root.
 * @param {JourneyNode[]} nodes
 */
function splitTrees(nodes) {
  const rootIndexes = nodes.flatMap(({ depth }, i) => (depth === 0 ? [i] : []));
  return rootIndexes.map((start, i) => nodes.slice(start, rootIndexes[i + 1]));
}

/** @param {Entry[]} entries */
const renderTimeline = (entries) =>
  renderTable(entries, {
    Stored: ({ stored_at }) => renderTimestamp(stored_at, true),
    Service: ({ service, direction }) => [service, span("muted", ` ${direction}`)],
    Event: ({ service, id, type }) => renderLink("message", { service, id }, formatTypeName(type)),
    Key: ({ key }) => renderKeyLink(key),
    State: ({ state }) => renderBadge(state),
    Handling: ({ handlings }) =>
      handlings.map(({ handler, state, attempts }) =>
        div("", `${handler || "outbox"}: ${state}, ${formatPlural(attempts, "attempt")}`),
      ),
  });

/** @type {(query: Query, searchField: string) => Promise<Content>} */
async function renderSearchResults(query, searchField) {
  const response = await callApi("search", query.service, {
    filter: { [searchField]: query[searchField] },
    related: searchField === "id",
    oldest_first: query.order !== "newest",
    page_token: query.page,
  });
  if (response.entries.length === 0) {
    const hint = "It must match exactly, and retention may have removed an old event.";
    return renderCard(
      [],
      renderEmptyState(`No event has this ${SEARCH_FIELD_LABELS[searchField].toLowerCase()}`, hint),
    );
  }
  return [
    renderCard(h("h2", {}, "Causation tree"), splitTrees(response.tree).map(renderWaterfall)),
    renderCard(
      h("h2", {}, "Timeline"),
      renderTimeline(response.entries),
      renderPagination("journey", query, response.next_page_token),
    ),
  ];
}

/** @type {View} */
export function renderJourneyView(query) {
  const searchField = Object.keys(SEARCH_FIELD_LABELS).find((name) => query[name]);
  const value = h("input", { name: "value", required: true, autocomplete: "off" });
  if (searchField) value.value = query[searchField] ?? "";
  else value.autofocus = true;
  const hint =
    "Enter a key, a correlation id or an event id to see each hop through every service.";
  return [
    renderSearchForm(
      ({ by = "key", value, order }) =>
        buildViewUrl("journey", { service: query.service, [by]: value, order }),
      renderField("Search by", renderSelect("by", SEARCH_FIELD_LABELS, searchField)),
      renderField("Value", value),
      renderField(
        "Order",
        renderSelect("order", { "": "Oldest first", newest: "Newest first" }, query.order),
      ),
      h("button", { className: "primary" }, "Search"),
    ),
    searchField
      ? renderAsync(renderSearchResults(query, searchField))
      : renderCard([], renderEmptyState("Where is my event?", hint)),
  ];
}
