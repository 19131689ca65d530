// The test fixture: sidecars and a console, on the Postgres and Kafka that scripts/stack provides.
import * as grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import pg from "pg";

/**
 * @typedef {{token: string, attempt: number, message: {key: Buffer, payload: Buffer}}} Delivery
 * @typedef {(delivery: Delivery, db: pg.ClientBase) => Promise<object | void>} HandlerFunction
 *   Runs in the transaction that calls sidepost.ack. Returning an outcome rolls it back.
 */

const TIMEOUT_MS = 60_000;

/** @param {string} name */
function requireEnvironmentVariable(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run these tests through scripts/test`);
  return value;
}

/** @type {(description: string, condition: () => unknown) => Promise<void>} */
export async function waitUntil(description, condition) {
  for (const deadline = Date.now() + TIMEOUT_MS; !(await condition()); await setTimeout(20)) {
    if (Date.now() > deadline)
      throw new Error(`timed out after ${TIMEOUT_MS} ms waiting until ${description}`);
  }
}

const protoPath = fileURLToPath(new URL("../../proto/sidepost/v1/sidecar.proto", import.meta.url));
const sidecarService = /** @type {grpc.ServiceDefinition} */ (
  loadSync(protoPath)["sidepost.v1.Sidecar"]
);

/** @type {(db: pg.ClientBase, handler: HandlerFunction, delivery: Delivery) => Promise<object>} */
async function processDelivery(db, handler, delivery) {
  await db.query("BEGIN");
  const { rows } = await db.query("SELECT sidepost.ack($1)", [delivery.token]);
  const outcome = rows[0].ack && (await handler(delivery, db));
  await db.query(outcome ? "ROLLBACK" : "COMMIT");
  return { token: delivery.token, ...(outcome || { committed: {} }) };
}

export class TestSystem {
  /** A random suffix for the names of this run's databases, topics and consumer groups. */
  runId = randomBytes(3).toString("hex");
  #directory = mkdtempSync(join(tmpdir(), "sidepost-console-"));
  /** @type {(() => unknown)[]} */
  #cleanups = [() => rmSync(this.#directory, { recursive: true })];

  async stop() {
    for (const cleanup of this.#cleanups.reverse()) await cleanup();
  }

  /** @param {string} url */
  async #connect(url) {
    const client = new pg.Client(url);
    await client.connect();
    this.#cleanups.push(() => client.end());
    return client;
  }

  /**
   * Starts the binary, waits until its output matches `readyPattern`, and returns capture group 1.
   * @type {(args: string[], readyPattern: RegExp) => Promise<string>}
   */
  async #startSidepost(args, readyPattern) {
    const child = spawn(requireEnvironmentVariable("SIDEPOST_BIN"), args);
    const exited = once(child, "close");
    this.#cleanups.push(() => child.kill("SIGKILL") && exited);
    let output = "";
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (chunk) => (output += chunk));
    await waitUntil(`sidepost ${args[0]} is ready`, () => {
      if (child.exitCode !== null) throw new Error(`sidepost ${args[0]} exited:\n${output}`);
      return readyPattern.test(output);
    });
    return output.match(readyPattern)?.[1] ?? "";
  }

  /** @type {(service: string, url: string, settings?: object) => string} */
  writeTopology(service, url, settings = {}) {
    const file = join(this.#directory, `${service}.yaml`);
    const kafka = {
      brokers: requireEnvironmentVariable("KAFKA_BROKERS"),
      group: `${service}-${this.runId}`,
    };
    const listen = { grpc: "127.0.0.1:0", http: "127.0.0.1:0" };
    writeFileSync(file, JSON.stringify({ service, postgres: { url }, kafka, listen, ...settings }));
    return file;
  }

  /**
   * @param {string} service
   * @param {object} topology
   * @param {Record<string, HandlerFunction>} handlers
   */
  async startService(service, topology, handlers) {
    const url = new URL(requireEnvironmentVariable("DATABASE_URL"));
    const server = await this.#connect(url.href);
    const database = (url.pathname = `console_${service}_${this.runId}`);
    await server.query(`CREATE DATABASE ${database}`);
    this.#cleanups.push(() => server.query(`DROP DATABASE ${database} (FORCE)`));
    const file = this.writeTopology(service, url.href, topology);
    const address = await this.#startSidepost(["run", "-c", file], /ready: grpc=(\S+) /);
    for (const [handlerName, handler] of Object.entries(handlers)) {
      this.#subscribe(address, handlerName, await this.#connect(url.href), handler);
    }
    return { file, db: await this.#connect(url.href) };
  }

  /**
   * @param {string} address
   * @param {string} handlerName
   * @param {pg.ClientBase} db
   * @param {HandlerFunction} handler
   */
  #subscribe(address, handlerName, db, handler) {
    const Sidecar = grpc.makeClientConstructor(sidecarService, "Sidecar");
    const client = new Sidecar(address, grpc.credentials.createInsecure());
    const stream = client.Subscribe();
    stream.write({ open: { handler: handlerName } });
    const streamLoop = (async () => {
      for await (const { deliveries = [] } of stream) {
        for (const delivery of deliveries) {
          stream.write({ outcomes: [await processDelivery(db, handler, delivery)] });
        }
      }
    })();
    this.#cleanups.push(() => (stream.end(), streamLoop.finally(() => client.close())));
  }

  /** Returns the console's URL, including the token. @param {string[]} files */
  startConsole(...files) {
    return this.#startSidepost(
      ["console", ...files.flatMap((file) => ["-c", file])],
      /(http:\S+)\n/,
    );
  }
}
