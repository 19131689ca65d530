// A service's topology diagram: consumed topics, handlers, the service, and published topics.
import { renderChangeButton } from "./change.js";
import { div, h, renderBadge, span } from "./dom.js";
import { formatCount, formatDuration, formatPlural, formatRate, parseSeconds } from "./format.js";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * Renders the edges between two columns, whose boxes are evenly spaced vertically.
 * @param {{from: number, to: number, backlog: Backlog}[]} edges
 * @param {number} leftCount The number of boxes in the left column.
 * @param {number} rightCount The number of boxes in the right column.
 */
function renderEdges(edges, leftCount, rightCount) {
  const svg = document.createElementNS(SVG_NAMESPACE, "svg");
  svg.setAttribute("viewBox", "0 0 2 1");
  svg.setAttribute("preserveAspectRatio", "none");
  for (const { from, to, backlog } of edges) {
    const [start, end] = [(from + 0.5) / leftCount, (to + 0.5) / rightCount];
    const path = svg.appendChild(document.createElementNS(SVG_NAMESPACE, "path"));
    path.setAttribute("d", `M0 ${start} C1 ${start} 1 ${end} 2 ${end}`);
    path.classList.toggle("active", backlog.rate > 0 && !backlog.paused);
  }
  return h("div", { className: "edges", ariaHidden: "true" }, svg);
}

/** @type {(label: string, value: string, isWarning?: boolean) => HTMLElement} */
const renderMetric = (label, value, isWarning = false) =>
  div(isWarning ? "warning" : "", h("b", {}, value), span("muted", label));

/** @type {(backlog: Backlog, controls?: Content) => HTMLElement} */
function renderBacklogBox(backlog, controls) {
  const types = backlog.types.join(", ") || "every type";
  return div(
    `box ${backlog.held_keys || backlog.paused ? "blocked" : ""}`,
    div("name", h("strong", {}, backlog.name), backlog.paused && renderBadge("paused"), controls),
    h("div", { className: "types muted", title: types }, types),
    div(
      "metrics",
      renderMetric("rate", formatRate(backlog.rate)),
      renderMetric("backlog", (backlog.estimated ? "~" : "") + formatCount(backlog.backlog)),
      renderMetric(
        "oldest",
        backlog.backlog ? formatDuration(parseSeconds(backlog.oldest_age)) : "–",
      ),
      renderMetric("held", formatCount(backlog.held_keys), backlog.held_keys > 0),
    ),
  );
}

/** @type {(boxes: Content[], emptyLabel: string) => HTMLElement} */
const renderColumn = (boxes, emptyLabel) =>
  div("column", boxes.length ? boxes : div("box placeholder muted", emptyLabel));

/** @param {StatusResponse} status */
export function renderTopology(status) {
  const { service, handlers, outbox } = status;
  const topics = [...new Set(handlers.flatMap((handler) => handler.topics))];
  const liveReplicaCount = status.replicas.filter((replica) => replica.live).length;

  /** @type {(paused: boolean, request: object, subject: string) => HTMLElement} */
  const renderPauseToggle = (paused, request, subject) =>
    renderChangeButton({ operation: paused ? "resume" : "pause", service, request, subject });

  const topicBoxes = topics.map((name) =>
    div(
      "box topic",
      name.split(/(?<=[._])/).map((part) => [part, h("wbr")]),
    ),
  );
  const handlerBoxes = handlers.map((backlog) =>
    renderBacklogBox(backlog, [
      backlog.attached_to === 0 && span("badge warning", "not attached"),
      renderPauseToggle(backlog.paused, { handler: backlog.name }, backlog.name),
    ]),
  );
  const serviceBox = div(
    "box service",
    h("strong", {}, service),
    div(liveReplicaCount ? "muted" : "danger", formatPlural(liveReplicaCount, "replica")),
    status.delayed > 0 && div("muted", `${formatCount(status.delayed)} delayed`),
  );
  const outboxToggle =
    outbox.length > 0 && renderPauseToggle(status.outbox_paused, { outbox: true }, "the outbox");

  return div(
    "scroll",
    div(
      "topology",
      div("title", `Topics in · ${formatRate(status.receive_rate)}`),
      div("title", "Handlers"),
      div("title", "Service"),
      div("title", "Topics out", outboxToggle),
      renderColumn(topicBoxes, "None"),
      renderEdges(
        handlers.flatMap((backlog, i) =>
          backlog.topics.map((name) => ({ from: topics.indexOf(name), to: i, backlog })),
        ),
        topics.length,
        handlers.length,
      ),
      renderColumn(handlerBoxes, "Handles nothing"),
      renderEdges(
        handlers.map((backlog, i) => ({ from: i, to: 0, backlog })),
        handlers.length,
        1,
      ),
      div("column", serviceBox),
      renderEdges(
        outbox.map((backlog, i) => ({ from: 0, to: i, backlog })),
        1,
        outbox.length,
      ),
      renderColumn(
        outbox.map((backlog) => renderBacklogBox(backlog)),
        "Publishes nothing",
      ),
    ),
  );
}
