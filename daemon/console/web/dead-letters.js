// The dead letter views: groups by cause, and the list that matches a filter.
import { callApi, renderEachService } from "./api.js";
import { renderChangeButton } from "./change.js";
import {
  buildViewUrl,
  div,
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
  formatCount,
  formatTypeName,
  renderExcerpt,
  renderKeyLink,
  renderTimestamp,
} from "./format.js";

/** @type {(service: string, filter: Query, subject: string, className?: string) => Content} */
export const renderReplayButton = (service, filter, subject, className) =>
  renderChangeButton({ operation: "replay", service, request: { filter }, subject }, className);

/** @param {string} service */
async function renderDeadLetterGroups(service) {
  const { groups } = await callApi("dead-letters/summary", service);
  if (groups.length === 0) {
    return renderEmptyState(
      "No dead letters",
      "A message is dead-lettered when it is rejected or reaches max_attempts.",
    );
  }
  /** @type {(group: DeadLetterGroup) => Query} */
  const buildGroupFilter = ({ direction, type, reason }) => ({ direction, type, reason });
  return renderTable(groups, {
    Cause: (group) => [
      renderLink(
        "dead-letters/list",
        { service, ...buildGroupFilter(group) },
        formatTypeName(group.type),
      ),
      div("muted", group.reason),
    ],
    Where: ({ direction, handlers }) => [direction, div("muted", handlers.join(", "))],
    "Last error": ({ last_error }) => renderExcerpt(last_error),
    "Last and first failure": (group) => [
      renderTimestamp(group.last_failed_at),
      div("muted", renderTimestamp(group.first_failed_at)),
    ],
    "#Pending": ({ pending }) =>
      h("b", { className: pending ? "danger" : "" }, formatCount(pending)),
    "#All": (group) => formatCount(group.count),
    // A filter cannot match an empty type, so the replay of that group covers every type.
    "#": (group) =>
      group.pending > 0 &&
      renderReplayButton(
        service,
        buildGroupFilter(group),
        `${group.type || "every type"}, ${group.reason}`,
      ),
  });
}

/** @type {View} */
export function renderDeadLetterGroupsView(query) {
  /** @param {string} service */
  const renderServiceCard = (service) => {
    const listLink = span(
      "align-end",
      renderLink("dead-letters/list", { service }, "List and filter"),
    );
    return renderCard(
      [h("h2", {}, service), listLink],
      renderAsync(renderDeadLetterGroups(service)),
    );
  };
  return renderAsync(renderEachService(query, renderServiceCard));
}

/** @param {DeadLetter} deadLetter */
function getDeadLetterState({ erased, discarded_at, replayed_at }) {
  if (erased) return "erased";
  if (discarded_at) return "discarded";
  return replayed_at ? "replayed" : "dead";
}

/** @type {(query: Query, filter: Query) => Promise<Content>} */
async function renderDeadLetterList(query, filter) {
  const { service, page } = query;
  const response = await callApi("dead-letters/list", service, { filter, page_token: page });
  if (response.dead_letters.length === 0) {
    return renderEmptyState(
      "No dead letter matches",
      "Every filter must match exactly. Try fewer of them.",
    );
  }
  return [
    renderTable(response.dead_letters, {
      Event: ({ dead_letter, type, reason }) => [
        renderLink("message", { service, dead_letter }, formatTypeName(type)),
        div("muted", reason),
      ],
      Key: ({ key }) => renderKeyLink(key),
      Where: ({ handler, topic }) => [handler || "outbox", div("muted", topic)],
      Error: ({ error }) => renderExcerpt(error),
      "#Attempts": ({ attempts }) => formatCount(attempts),
      Failed: ({ failed_at }) => renderTimestamp(failed_at),
      State: (deadLetter) => renderBadge(getDeadLetterState(deadLetter)),
    }),
    renderPagination("dead-letters/list", query, response.next_page_token),
  ];
}

/** @type {View} */
export function renderDeadLetterListView(query) {
  const { service = "", direction, handler, type, reason, key } = query;
  const filter = { direction, handler, type, reason, key };
  /** @type {(label: string, name: string) => Content} */
  const renderTextFilter = (label, name) =>
    renderField(label, h("input", { name, value: query[name] ?? "" }));
  const subject = "the matching dead letters";
  const directions = { "": "both", inbox: "inbox", outbox: "outbox" };
  return renderCard(
    [
      h("h2", {}, service),
      renderReplayButton(service, filter, subject, "primary align-end"),
      Object.values(filter).some(Boolean) &&
        renderChangeButton({ operation: "discard", service, request: { filter }, subject }, ""),
    ],
    renderSearchForm(
      (values) => buildViewUrl("dead-letters/list", { service, ...values }),
      renderField("Direction", renderSelect("direction", directions, direction)),
      renderTextFilter("Type", "type"),
      renderTextFilter("Reason", "reason"),
      renderTextFilter("Handler", "handler"),
      renderTextFilter("Key", "key"),
      h("button", {}, "Filter"),
    ),
    renderAsync(renderDeadLetterList(query, filter)),
  );
}
