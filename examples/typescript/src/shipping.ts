// Shipping ships each paid order, and publishes OrderShipped in the same transaction.

import { PassThrough } from "node:stream";
import { setTimeout } from "node:timers/promises";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import pg from "pg";
import { type Delivery, type OutcomeSchema, Sidecar } from "./sidepost/v1/sidecar_pb.js";

const address = process.env.SIDEPOST_ADDRESS ?? "127.0.0.1:7423";
const sidecar = createClient(Sidecar, createGrpcTransport({ baseUrl: `http://${address}` }));
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
pool.on("error", (error) => console.warn(`lost an idle connection: ${error}`));

async function shipOrder(delivery: Delivery): Promise<void> {
  const { order }: { order: number } = JSON.parse(
    new TextDecoder().decode(delivery.message?.payload),
  );
  const db = await pool.connect();
  try {
    await db.query("BEGIN");
    const { rows } = await db.query<{ ack: boolean }>("SELECT sidepost.ack($1)", [delivery.token]);
    if (rows[0]?.ack) {
      await db.query("INSERT INTO shipments VALUES ($1)", [order]);
      await db.query("SELECT sidepost.publish('OrderShipped', $1, key => $2, headers => $3)", [
        { order },
        order,
        { language: "typescript" },
      ]);
    }
    await db.query("COMMIT");
    db.release();
  } catch (error) {
    db.release(true); // Closing the connection rolls back.
    throw error;
  }
}

async function handleDelivery(delivery: Delivery): Promise<MessageInitShape<typeof OutcomeSchema>> {
  const { token } = delivery;
  try {
    await shipOrder(delivery);
    return { token, result: { case: "committed", value: {} } };
  } catch (error) {
    return { token, result: { case: "nack", value: { error: String(error) } } };
  }
}

/** Handles deliveries until the stream ends, up to ten concurrently. Those never share a key. */
async function subscribe(): Promise<void> {
  const requests = new PassThrough({ objectMode: true });
  requests.write({ open: { handler: "ship", maxInFlight: 10 } });
  try {
    for await (const { deliveries } of sidecar.subscribe(requests)) {
      for (const delivery of deliveries) {
        void handleDelivery(delivery).then((outcome) => requests.write({ outcomes: [outcome] }));
      }
    }
  } finally {
    requests.destroy();
  }
}

await pool.query("CREATE TABLE IF NOT EXISTS shipments (order_id bigint)");
for (;;) {
  await subscribe().catch((error) => console.warn(`resubscribing: ${error}`));
  await setTimeout(1000);
}
