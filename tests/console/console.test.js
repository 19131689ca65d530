// Tests the console in headless Chromium. With SCREENSHOTS=DIRECTORY, each view is also saved
// there.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { request } from "node:http";
import { after, afterEach, before, describe, it } from "node:test";
import { chromium } from "playwright-core";
import {
  countDeadLetters,
  countFinishedMessages,
  countReplayedDeadLetters,
} from "./private-tables.js";
import { TestSystem, waitUntil } from "./system.js";

const MARKUP = `<img src=x onerror="document.title='owned'"><b id="injected">bold</b>`;

describe("the console", { timeout: 240_000 }, () => {
  const system = new TestSystem();
  /** @type {import("playwright-core").Browser} */
  let browser;
  /** @type {import("playwright-core").Page} */
  let page;
  /** @type {Awaited<ReturnType<TestSystem["startService"]>>} */
  let orders, /** @type {typeof orders} */ payments;
  /** @type {URL} */
  let consoleUrl;
  /** @type {string[]} */
  const pageErrors = [];
  /** @type {string[]} */
  const chargedPayloads = [];
  let rejectsAmex = true;

  /** @type {import("./system.js").HandlerFunction} */
  async function handleCharge({ attempt, message }, db) {
    const [key, payload] = [String(message.key), String(message.payload)];
    if (payload.includes("<")) return { reject: { error: MARKUP } };
    if (payload.includes("held")) {
      return { nack: { error: "the account is locked", retryAfter: { seconds: 300 } } };
    }
    if (payload.includes("amex") && rejectsAmex) return { reject: { error: "unknown card brand" } };
    if (payload.includes("flaky") && attempt === 1)
      return { nack: { error: "the bank timed out" } };
    await db.query("SELECT sidepost.publish('PaymentCaptured', $1, key => $2)", [payload, key]);
    chargedPayloads.push(payload);
  }

  /** @type {(key: string, payload: string | Buffer, type?: string) => Promise<unknown>} */
  const publishOrder = (key, payload, type = "OrderPlaced") =>
    orders.db.query(
      `SELECT sidepost.publish($1, $2::${typeof payload === "string" ? "text" : "bytea"},
                               key => $3::text, headers => $4::jsonb)`,
      [type, payload, key, { note: key }],
    );

  /** @type {(count: number, type: string) => Promise<void>} */
  const waitForDeadLetters = (count, type) =>
    waitUntil(`there are ${count} dead letters`, async () => {
      return (await countDeadLetters(payments.db, type)) === count;
    });

  /** @type {(text: string | RegExp) => Promise<void>} */
  const waitForText = (text) => page.getByText(text).first().waitFor();

  /** @type {(role: "link" | "button", name: string | RegExp) => Promise<void>} */
  const activateControl = (role, name) => page.getByRole(role, { name }).first().press("Enter");

  /** @param {string} hash */
  const openView = (hash) => page.goto(consoleUrl.href + `#/${hash}`);

  /** @param {string} name */
  async function saveScreenshot(name) {
    if (!process.env.SCREENSHOTS) return;
    await page.waitForSelector(".loading", { state: "detached" });
    for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
      await page.emulateMedia({ colorScheme });
      const path = `${process.env.SCREENSHOTS}/${name}-${colorScheme}.png`;
      await page.screenshot({ path, fullPage: true });
    }
  }

  /** Waits for the dialog's dry run, then submits it by keyboard. @param {string} reason */
  async function confirmDialog(reason) {
    await waitForText("Dry run: nothing has changed yet");
    await page.keyboard.type(reason);
    await page.getByLabel("Your name").fill("ada");
    await saveScreenshot("preview");
    await page.keyboard.press("Enter");
    await waitForText("Done");
    await page.keyboard.press("Escape");
    await page.waitForSelector("dialog", { state: "detached" });
  }

  /** @type {(path: string, headers?: Query, method?: string) => Promise<number | undefined>} */
  const getHttpStatus = (path, headers = {}, method = path.startsWith("/api/") ? "POST" : "GET") =>
    new Promise((resolve, reject) => {
      request(consoleUrl.origin + path, { method, headers }, (response) =>
        resolve(response.resume().statusCode),
      )
        .on("error", reject)
        .end();
    });

  before(async () => {
    const [ordersTopic, paymentsTopic] = [`orders.${system.runId}`, `payments.${system.runId}`];
    const topics = { [ordersTopic]: { partitions: 1 }, [paymentsTopic]: { partitions: 1 } };
    const handleNoop = async () => {};
    orders = await system.startService(
      "orders",
      {
        topics,
        publish: { OrderPlaced: ordersTopic, OrderNoted: ordersTopic },
        handlers: { "mark-paid": { topics: [paymentsTopic], types: ["PaymentCaptured"] } },
      },
      { "mark-paid": handleNoop },
    );
    payments = await system.startService(
      "payments",
      {
        topics,
        publish: { PaymentCaptured: paymentsTopic },
        handlers: { charge: { topics: [ordersTopic], retry: { fast_delay: "50ms" } } },
      },
      { charge: handleCharge },
    );
    consoleUrl = new URL(await system.startConsole(orders.file, payments.file));

    browser = await chromium.launch({
      executablePath: execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
    });
    const context = await browser.newContext({ viewport: { width: 1280, height: 720 } });
    page = await context.newPage();
    page.on("pageerror", (error) => pageErrors.push(error.message));
    page.on("console", (entry) => {
      if (/Content Security|Trusted/.test(entry.text())) pageErrors.push(entry.text());
    });
    page.on("request", (sentRequest) => {
      if (new URL(sentRequest.url()).hostname !== consoleUrl.hostname)
        pageErrors.push(sentRequest.url());
    });
    await page.goto(consoleUrl.href);
  });

  afterEach(() => assert.deepEqual(pageErrors.splice(0), []));

  after(async () => {
    await browser?.close();
    await system.stop();
  });

  it("rejects requests without the token, from another origin or for another host", async () => {
    const api = "/api/status?service=orders";
    const authorization = `Bearer ${consoleUrl.searchParams.get("token")}`;
    const [{ name, value }] = await page.context().cookies();
    assert.equal(await getHttpStatus(api, { authorization }), 200);
    for (const path of ["/", "/main.js", "/?token=wrong", api]) {
      assert.equal(await getHttpStatus(path), 401, path);
    }
    assert.equal(await getHttpStatus(api, { cookie: `${name}=${value}` }), 401);
    assert.equal(await getHttpStatus(api, { authorization, origin: "http://127.0.0.1:1" }), 403);
    assert.equal(await getHttpStatus(api, { authorization, host: "localhost.example.com" }), 403);
    assert.equal(await getHttpStatus("/api/replay?service=orders", { authorization }, "GET"), 405);

    const unauthenticatedPage = await browser.newPage();
    assert.equal((await unauthenticatedPage.goto(consoleUrl.origin))?.status(), 401);
    await unauthenticatedPage.getByText("Open the URL that").waitFor();
    await unauthenticatedPage.close();
    assert.doesNotMatch(page.url(), /token/);
  });

  it("shows empty states, and switches views with keyboard shortcuts", async () => {
    await page.keyboard.press("2");
    await waitForText("No dead letters");
    await saveScreenshot("empty");
    await page.keyboard.press("4");
    await waitForText("The audit log is empty");
    await page.keyboard.press("/");
    await waitForText("Where is my event?");
    await page.keyboard.type("order-404\n");
    await waitForText("No event has this key");
  });

  it("shows the causation tree of an order across both services", async () => {
    await publishOrder("order-1", '{"order": 1, "card": "good"}');
    await publishOrder("order-7", '{"order": 7, "card": "flaky"}');
    await waitUntil("both orders are paid", async () => {
      return (await countFinishedMessages(orders.db)) === 2;
    });
    await openView("journey?key=order-7");
    await waitForText("Causation tree");
    await saveScreenshot("journey");
    assert.deepEqual(await page.locator(".hop .hop-name").allTextContents(), [
      "orders publishes",
      "Kafka to payments",
      "payments handles: charge",
      "attempt 1",
      "attempt 2",
      "payments publishes",
      "Kafka to orders",
      "orders handles: mark-paid",
    ]);
    assert.match(await page.locator("[aria-level='1']").innerText(), /OrderPlaced[^]*2 attempts/);
    assert.match(await page.locator("[aria-level='2']").innerText(), /^PaymentCaptured/);
    assert.equal(await page.locator(".bar").count(), 8);
    assert.equal(await page.locator("tbody tr").count(), 4);

    await activateControl("link", "PaymentCaptured");
    await waitForText('{"order": 7, "card": "flaky"}');
    await activateControl("link", "Follow its journey");
    await waitForText("orders publishes");
    const tab = await page.context().newPage();
    await tab.goto(page.url());
    await tab.getByText("orders handles: mark-paid").waitFor();
    await tab.close();
  });

  it("groups dead letters by cause, previews a replay, applies it and audits it", async () => {
    const payloads = Array.from({ length: 60 }, (_, n) => `{"try": ${n}, "card": "amex"}`);
    for (const payload of payloads) await publishOrder("order-9", payload);
    await waitForDeadLetters(60, "OrderPlaced");
    await openView("overview");
    await activateControl("link", "60 dead letters");
    await waitForText("unknown card brand");
    await saveScreenshot("causes");
    await activateControl("link", "OrderPlaced");
    await waitForText("Next page");
    await saveScreenshot("letters");
    await activateControl("link", "Next page");
    await waitForText("First page");
    assert.equal(await page.locator("tbody tr").count(), 10);
    await activateControl("link", "OrderPlaced");
    await waitForText('{"try": 9, "card": "amex"}');
    await saveScreenshot("message");

    rejectsAmex = false;
    chargedPayloads.length = 0;
    await page.keyboard.press("2");
    await activateControl("button", "Replay OrderPlaced, REJECTED");
    await page
      .getByRole("dialog")
      .getByText(/\b60\b/)
      .first()
      .waitFor();
    assert.equal(await countReplayedDeadLetters(payments.db), 0);
    await confirmDialog("amex is supported now");
    await waitUntil("all are charged", () => chargedPayloads.length >= 60);

    await openView("dead-letters/list?service=payments");
    await activateControl("button", "Replay the matching dead letters");
    await waitForText("Dry run: nothing has changed yet");
    assert.ok(await page.getByRole("button", { name: "Replay", exact: true }).isDisabled());
    await openView("audit?service=payments");
    await waitForText("amex is supported now");
    await saveScreenshot("audit");
    const rows = await page.locator("tbody tr").allInnerTexts();
    assert.equal(rows.length, 3);
    assert.match(rows[0], /replay\sdry run\s+0\s/);
    assert.match(rows[1], /replay\s+60\s+ada\s+amex is supported now/);
    assert.match(rows[2], /replay\sdry run\s+60\s[^]*type=OrderPlaced/);
    assert.deepEqual(chargedPayloads, payloads);
  });

  it("renders HTML and binary data in payloads, keys, headers and errors as text", async () => {
    await publishOrder(MARKUP, `${MARKUP}\u202e`, "OrderNoted");
    await publishOrder("bytes", Buffer.from([0x3c, 0x00, 0xff]), "OrderNoted");
    await waitForDeadLetters(2, "OrderNoted");
    const assertMarkupIsEscaped = async () => {
      await waitForText(MARKUP);
      assert.equal(await page.locator("main img, #injected").count(), 0);
    };
    await openView("dead-letters");
    await assertMarkupIsEscaped();
    await activateControl("link", "OrderNoted");
    await activateControl("link", MARKUP);
    await waitForText("Causation tree");
    await assertMarkupIsEscaped();
    await activateControl("link", "OrderNoted");
    assert.equal(await page.locator("pre").textContent(), `${MARKUP}\\u202e`);
    await assertMarkupIsEscaped();
    await saveScreenshot("markup");

    await openView("dead-letters/list?service=payments&key=bytes");
    await page.getByRole("button", { name: "Filter" }).waitFor();
    await activateControl("link", "OrderNoted");
    assert.match(await page.locator("pre").innerText(), /^000000 +3c 00 ff +<\.\.$/);
  });

  it("shows a new held key without losing focus, rejects it and pauses its handler", async () => {
    await openView("overview");
    await waitForText("mark-paid");
    const pause = page.getByRole("button", { name: "Pause charge" });
    await pause.focus();
    await publishOrder("order-12", '{"order": 12, "card": "held"}');
    await waitForText("the account is locked");
    assert.ok(await pause.evaluate((button) => button === document.activeElement));
    await saveScreenshot("overview");
    await activateControl("button", "Reject this OrderPlaced");
    await confirmDialog("the customer cancelled");
    await waitForText("3 dead letters");
    assert.equal(await page.getByText("Held keys", { exact: true }).count(), 0);

    await pause.press("Enter");
    await confirmDialog("maintenance");
    await activateControl("button", "Resume charge");
    await confirmDialog("maintenance is over");
    await pause.waitFor();
  });

  it("reports an unknown service, and shows other services while one is unavailable", async () => {
    await openView("message?service=shipping&id=1");
    await waitForText("this console has no service 'shipping'");

    const missingDatabaseUrl = new URL(process.env.DATABASE_URL ?? "");
    missingDatabaseUrl.pathname = "no_such_database";
    const unavailableTopology = system.writeTopology("unavailable", missingDatabaseUrl.href);
    await page.goto(await system.startConsole(unavailableTopology, orders.file));
    await page.getByRole("alert").getByText("no_such_database").waitFor();
    await waitForText("mark-paid");
    await saveScreenshot("error");
  });
});
