// The confirmation dialog of every mutating operation. It shows the result of a dry run, asks for a
// reason, and then applies the change.
import { callApi } from "./api.js";
import {
  div,
  h,
  refreshView,
  renderButton,
  renderError,
  renderField,
  renderLink,
  renderLoadingIndicator,
} from "./dom.js";

/**
 * @typedef {object} Change
 * @property {"replay" | "discard" | "retry" | "reject" | "pause" | "resume"} operation
 * @property {string} service
 * @property {object} request
 * @property {string} subject The target of the operation, shown in the title.
 */

/** @type {(change: Change) => string} */
const formatOperation = ({ operation }) => operation[0].toUpperCase() + operation.slice(1);

/** @type {(response: ChangeResponse, className: string, heading: string) => HTMLElement} */
function renderChangeResponse({ summary, details }, className, heading) {
  const lines = [summary, ...details].map((line) => h("p", {}, line));
  return div(`notice ${className}`, div("", h("strong", {}, heading), lines));
}

/** @param {Change} change */
async function openChangeDialog(change) {
  const { operation, service, request } = change;
  const reasonInput = h("input", { required: true, autofocus: true, autocomplete: "off" });
  const operatorInput = h("input", { required: true, value: localStorage.getItem("by") ?? "" });
  const confirmButton = h(
    "button",
    { className: "primary", disabled: true },
    formatOperation(change),
  );
  const closeButton = renderButton("Cancel", () => dialog.close());
  const statusArea = h("div", { role: "status" }, renderLoadingIndicator());
  const fields = div(
    "fields",
    renderField("Reason", reasonInput),
    renderField("Your name", operatorInput),
  );
  const title = `${formatOperation(change)} ${change.subject} in ${service}`;
  const form = h(
    "form",
    {},
    h("h2", {}, title),
    statusArea,
    fields,
    div("actions", closeButton, confirmButton),
  );
  const dialog = h("dialog", { ariaLabel: title }, form);

  /** @type {(dryRun: boolean) => Promise<ChangeResponse | void>} */
  const sendChange = (dryRun) =>
    callApi(operation, service, {
      ...request,
      intent: { dry_run: dryRun, by: operatorInput.value || "the console", why: reasonInput.value },
    }).catch((error) => statusArea.replaceChildren(renderError(error)));

  dialog.onclose = () => dialog.remove();
  form.onsubmit = async (event) => {
    event.preventDefault();
    localStorage.setItem("by", operatorInput.value);
    confirmButton.disabled = true;
    const response = await sendChange(false);
    confirmButton.disabled = false;
    if (!response) return;
    statusArea.replaceChildren(renderChangeResponse(response, "success", "Done"));
    fields.remove();
    confirmButton.replaceWith(renderLink("audit", { service }, "See the audit log"));
    closeButton.textContent = "Close";
    closeButton.focus();
    if (dialog.open) dialog.addEventListener("close", refreshView);
    else refreshView();
  };
  document.body.append(dialog);
  dialog.showModal();

  const preview = await sendChange(true);
  if (!preview) return;
  statusArea.replaceChildren(renderChangeResponse(preview, "", "Dry run: nothing has changed yet"));
  confirmButton.disabled = preview.affected === 0;
}

/** @type {(change: Change, className?: string) => HTMLButtonElement} */
export function renderChangeButton(change, className = "small") {
  const button = renderButton(
    `${formatOperation(change)}…`,
    () => openChangeDialog(change),
    className,
  );
  button.ariaLabel = `${formatOperation(change)} ${change.subject}`;
  return button;
}
