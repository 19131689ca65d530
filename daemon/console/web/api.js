// The client of the console's HTTP API, which runs the same operations as the CLI.

// Stores the token in localStorage, which is per origin, so that links work in new tabs, and
// removes it from the URL.
const urlToken = new URLSearchParams(location.search).get("token");
if (urlToken) {
  localStorage.setItem("token", urlToken);
  history.replaceState(null, "", `/${location.hash}`);
}

/**
 * @template {keyof Responses} Operation
 * @param {Operation} operation
 * @param {string} [service]
 * @param {object} [request]
 * @returns {Promise<Responses[Operation]>}
 */
export async function callApi(operation, service = "", request = {}) {
  const response = await fetch(`/api/${operation}?${new URLSearchParams({ service })}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${localStorage.getItem("token")}` },
    body: JSON.stringify(request),
  }).catch(() => {
    throw new Error("Cannot reach the console server. Check that `sidepost console` is running.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * Calls `render` for `query.service` or, if that is unset, for every service.
 * @type {(query: Query, render: (service: string) => Content) => Promise<Content>}
 */
export async function renderEachService({ service }, render) {
  return (service ? [service] : (await callApi("services")).services).map(render);
}
