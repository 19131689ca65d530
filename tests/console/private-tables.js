// Every query of the console's tests against Sidepost's private tables.

/** @typedef {import("pg").ClientBase} Database */

/** @type {(db: Database, sql: string, parameters?: unknown[]) => Promise<number>} */
const countRows = async (db, sql, parameters) => (await db.query(sql, parameters)).rows.length;

/** @type {(db: Database, type: string) => Promise<number>} */
export const countDeadLetters = (db, type) =>
  countRows(db, "SELECT FROM sidepost.dead_letters WHERE type = $1", [type]);

/** @type {(db: Database) => Promise<number>} */
export const countReplayedDeadLetters = (db) =>
  countRows(db, "SELECT FROM sidepost.dead_letters WHERE replayed_at IS NOT NULL");

/** @type {(db: Database) => Promise<number>} */
export const countFinishedMessages = (db) => countRows(db, "SELECT FROM sidepost.finished");
