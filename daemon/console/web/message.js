// The message view: the payload, headers and handling state of one event in one service.
import { callApi } from "./api.js";
import { renderReplayButton } from "./dead-letters.js";
import {
  div,
  h,
  renderAsync,
  renderBadge,
  renderCard,
  renderDefinitionList,
  renderLink,
  renderTable,
  span,
} from "./dom.js";
import {
  escapeInvisibleCharacters,
  formatCount,
  formatHexDump,
  formatPlural,
  formatTypeName,
  renderKeyLink,
  renderTimestamp,
  renderUserText,
} from "./format.js";

const MAX_PAYLOAD_BYTES = 65536;

/** @param {Entry} entry */
function renderPayload({ payload: text, payload_bytes: bytes, payload_size: size, state }) {
  const notes = [
    size > 0 && formatPlural(size, "byte"),
    bytes !== undefined && "not UTF-8",
    size > MAX_PAYLOAD_BYTES && "truncated to 64 KiB: `sidepost show` prints all of it",
  ];
  const displayText = bytes ? formatHexDump(bytes) : text && escapeInvisibleCharacters(text);
  const placeholder =
    text === "" ? "Empty." : state === "erased" ? "Erased." : "Null: a tombstone.";
  return [
    h("h3", {}, "Payload ", span("muted", notes.filter(Boolean).join(", "))),
    displayText
      ? h("pre", { tabIndex: 0 }, displayText)
      : h("p", { className: "muted" }, placeholder),
  ];
}

/** @param {Entry} entry */
function renderHandlings({ service, id, direction, type, handlings: rows }) {
  return renderTable(rows, {
    Handler: ({ handler }) => handler || "outbox",
    State: ({ state, reason }) => [renderBadge(state), div("muted", reason)],
    "#Attempts": ({ attempts }) => formatCount(attempts),
    "Last error": ({ last_error }) => div("error", escapeInvisibleCharacters(last_error)),
    When: ({ finished_at, due_at }) =>
      renderTimestamp(finished_at, true) || (due_at && ["due ", renderTimestamp(due_at)]),
    "#": ({ state, handler }) =>
      state === "dead" &&
      renderReplayButton(service, { id, direction, handler }, `this ${formatTypeName(type)}`),
  });
}

/** @param {Entry} entry */
function renderEntry(entry) {
  const { service, id, correlation_id: correlationId, causation_id: causationId } = entry;
  return renderCard(
    [
      h("h2", {}, formatTypeName(entry.type)),
      renderBadge(entry.state),
      span("muted", `${entry.direction} of ${service}`),
      span("align-end", renderLink("journey", { id }, "Follow its journey")),
    ],
    entry.handlings.length > 0 && renderHandlings(entry),
    renderDefinitionList({
      Id: renderUserText(id),
      Key: renderKeyLink(entry.key),
      Topic: entry.topic,
      "Partition and offset": entry.offset && `${entry.partition}, ${entry.offset}`,
      Occurred: renderTimestamp(entry.occurred_at, true),
      Stored: renderTimestamp(entry.stored_at, true),
      "Correlation id":
        correlationId &&
        renderLink("journey", { correlation_id: correlationId }, renderUserText(correlationId)),
      "Caused by":
        causationId && renderLink("journey", { id: causationId }, renderUserText(causationId)),
      Version: String(entry.version),
      "Target consumer": entry.target_consumer && renderUserText(entry.target_consumer),
      Trace: entry.traceparent && renderUserText(entry.traceparent),
    }),
    renderPayload(entry),
    entry.headers.length > 0 && [
      h("h3", {}, "Headers"),
      renderTable(entry.headers, {
        Name: ({ name }) => renderUserText(name),
        Value: ({ value }) => renderUserText(value),
      }),
    ],
  );
}

/** @type {View} */
export function renderMessageView({ service, id, dead_letter }) {
  const response = callApi("show", service, {
    id,
    dead_letter,
    max_payload_bytes: MAX_PAYLOAD_BYTES,
  });
  return renderAsync(response.then(({ entries }) => entries.map(renderEntry)));
}
