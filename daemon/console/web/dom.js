// DOM builders and shared components. Strings always become text nodes, never HTML. `h`, `div` and
// `span` follow the hyperscript convention.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {Content[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...flattenContent(children));
  return element;
}

/** @type {(content: Content) => (Node | string)[]} */
export function flattenContent(content) {
  if (Array.isArray(content)) return content.flatMap(flattenContent);
  return content ? [content] : [];
}

/** @type {(className: string, ...children: Content[]) => HTMLElement} */
export const div = (className, ...children) => h("div", { className }, children);

/** @type {(className: string, ...children: Content[]) => HTMLElement} */
export const span = (className, ...children) => h("span", { className }, children);

/** @type {(label: string, onclick: () => void, className?: string) => HTMLButtonElement} */
export const renderButton = (label, onclick, className = "") =>
  h("button", { type: "button", onclick, className }, label);

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export const renderField = (label, control) => h("label", {}, span("", label), control);

/** @type {(name: string, options: Record<string, string>, value?: string) => HTMLSelectElement} */
export function renderSelect(name, options, value = "") {
  const optionElements = Object.entries(options).map(([key, label]) =>
    h("option", { value: key, selected: key === value }, label),
  );
  return h("select", { name }, optionElements);
}

/** @type {(view: string, query?: Query) => string} */
export function buildViewUrl(view, query = {}) {
  const parameters = Object.entries(query).flatMap(([name, value]) =>
    value ? [[name, value]] : [],
  );
  return `#/${view}${parameters.length ? `?${new URLSearchParams(parameters)}` : ""}`;
}

/** @type {(view: string, query: Query, ...children: Content[]) => HTMLAnchorElement} */
export const renderLink = (view, query, ...children) =>
  h("a", { href: buildViewUrl(view, query) }, children);

/** Re-renders the current view. */
export const refreshView = () => dispatchEvent(new Event("hashchange"));

/**
 * A form of `controls`. Submitting it navigates to `buildUrl(values)`.
 * @type {(buildUrl: (values: Query) => string, ...controls: Content[]) => HTMLFormElement}
 */
export function renderSearchForm(buildUrl, ...controls) {
  const form = h("form", { className: "filters", role: "search" }, controls);
  form.onsubmit = (event) => {
    event.preventDefault();
    const values = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
    const url = buildUrl(Object.fromEntries(values));
    if (url === location.hash) refreshView();
    else location.hash = url;
  };
  return form;
}

/**
 * `columns` maps each heading to its cell renderer. A heading that starts with "#" marks a numeric,
 * right-aligned column.
 * @template Row
 * @param {Row[]} rows
 * @param {Record<string, (row: Row) => Content>} columns
 */
export function renderTable(rows, columns) {
  /** @type {(heading: string) => {className: string}} */
  const getCellProperties = (heading) => ({ className: heading.startsWith("#") ? "number" : "" });
  const head = Object.keys(columns).map((name) =>
    h("th", getCellProperties(name), name.replace("#", "")),
  );
  const body = rows.map((row) => {
    const cells = Object.entries(columns).map(([name, renderCell]) =>
      h("td", getCellProperties(name), renderCell(row)),
    );
    return h("tr", {}, cells);
  });
  return div("scroll", h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * Renders a <dl>, omitting the entries of `values` that are empty.
 * @param {Record<string, Content>} values
 */
export function renderDefinitionList(values) {
  const entries = Object.entries(values).filter(([, value]) => value);
  const items = entries.map(([name, value]) => div("", h("dt", {}, name), h("dd", {}, value)));
  return h("dl", {}, items);
}

/** @type {Record<string, string[]>} */
const STATES_BY_CLASS = {
  success: ["healthy", "sent", "finished", "received"],
  warning: ["degraded", "failing", "failed", "paused"],
  danger: ["unhealthy", "dead", "gone"],
};

/** @type {(state: string) => string} */
export const getStateClass = (state) =>
  Object.keys(STATES_BY_CLASS).find((key) => STATES_BY_CLASS[key].includes(state)) ?? "";

/** @type {(state: string) => HTMLElement} */
export const renderBadge = (state) => span(`badge ${getStateClass(state)}`, state);

/** @type {(heading: Content, ...children: Content[]) => HTMLElement} */
export const renderCard = (heading, ...children) =>
  h("section", {}, div("heading", heading), children);

/** @type {(title: string, hint: Content) => HTMLElement} */
export const renderEmptyState = (title, hint) =>
  div("empty", h("strong", {}, title), h("p", {}, hint));

/** @type {(error: unknown) => HTMLElement} */
export function renderError(error) {
  const message = error instanceof Error ? error.message : String(error);
  return h("div", { className: "notice danger", role: "alert" }, span("", message.trim()));
}

/** @type {(error: unknown) => HTMLElement} */
export function renderErrorWithRetry(error) {
  const notice = renderError(error);
  notice.append(renderButton("Try again", refreshView));
  return notice;
}

export const renderLoadingIndicator = () =>
  h("div", { className: "loading", ariaBusy: "true", ariaLabel: "Loading", role: "status" });

/**
 * Returns a loading indicator, which is replaced by `content` or by its error when it settles.
 * @param {Promise<Content>} content
 */
export function renderAsync(content) {
  const placeholder = renderLoadingIndicator();
  content
    .catch(renderErrorWithRetry)
    .then((loaded) => placeholder.replaceWith(...flattenContent(loaded)));
  return placeholder;
}

/** @type {(view: string, query: Query, nextPageToken: string) => Content} */
export function renderPagination(view, query, nextPageToken) {
  const first = query.page && renderLink(view, { ...query, page: "" }, "First page");
  const next = nextPageToken && renderLink(view, { ...query, page: nextPageToken }, "Next page");
  return (first || next) && div("pager", first, next);
}
