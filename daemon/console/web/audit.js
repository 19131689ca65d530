// The audit log view: operator actions, including dry runs.
import { callApi, renderEachService } from "./api.js";
import {
  h,
  renderAsync,
  renderBadge,
  renderCard,
  renderEmptyState,
  renderPagination,
  renderTable,
} from "./dom.js";
import {
  escapeInvisibleCharacters,
  formatCount,
  renderTimestamp,
  renderUserText,
} from "./format.js";

/** @param {string} request The stored request: JSON, with an optional nested `filter`. */
function formatAuditRequest(request) {
  const { filter, ...rest } = JSON.parse(request);
  const pairs = Object.entries({ ...filter, ...rest }).map((pair) => pair.join("="));
  return pairs.join(" ") || "all";
}

/** @param {Query} query */
async function renderAuditLog(query) {
  const response = await callApi("replays", query.service, { page_token: query.page });
  if (response.replays.length === 0) {
    return renderEmptyState(
      "The audit log is empty",
      "Every replay, pause or other change is recorded here.",
    );
  }
  return [
    renderTable(response.replays, {
      When: ({ at }) => renderTimestamp(at),
      Action: ({ action, dry_run }) => [
        h("b", {}, action),
        dry_run && ["\u00a0", renderBadge("dry run")],
      ],
      "#Affected": ({ affected }) => formatCount(affected),
      By: ({ by }) => escapeInvisibleCharacters(by),
      Reason: ({ why }) => escapeInvisibleCharacters(why),
      Request: ({ request }) => renderUserText(formatAuditRequest(request)),
    }),
    renderPagination("audit", query, response.next_page_token),
  ];
}

/** @type {View} */
export function renderAuditView(query) {
  /** @param {string} service */
  const renderServiceCard = (service) =>
    renderCard(h("h2", {}, service), renderAsync(renderAuditLog({ ...query, service })));
  return renderAsync(renderEachService(query, renderServiceCard));
}
