"""The orders service: publishes OrderPlaced, and marks an order paid on PaymentCaptured."""

import argparse
import json

from psycopg.types.json import Json
from sidepost.v1.sidecar_pb2 import Delivery

from service import Connection, connect, serve

SCHEMA = "CREATE TABLE IF NOT EXISTS orders (id int PRIMARY KEY, cents int, status text)"


def place_order(db: Connection, order: int, cents: int, card: str, *, roll_back: bool) -> None:
    # The row and its event commit together, or not at all.
    with db.transaction(force_rollback=roll_back):
        db.execute("INSERT INTO orders VALUES (%s, %s, 'placed')", [order, cents])
        db.execute(
            "SELECT sidepost.publish('OrderPlaced', %s, key => %s)",
            [Json({"order": order, "cents": cents, "card": card}), f"order-{order}"],
        )
    print(f"order {order}: {'rolled back' if roll_back else 'placed'}", flush=True)


def mark_paid(db: Connection, delivery: Delivery) -> None:
    order = json.loads(delivery.message.payload)["order"]
    print(f"order {order}: paid", flush=True)
    db.execute("UPDATE orders SET status = 'paid' WHERE id = %s", [order])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("serve", help="handle PaymentCaptured until stopped")
    place_parser = commands.add_parser("place", help="place one order")
    place_parser.add_argument("order", type=int)
    place_parser.add_argument("cents", type=int)
    place_parser.add_argument("card", choices=["good", "flaky", "expired"])
    place_parser.add_argument("--roll-back", action="store_true")
    args = parser.parse_args()

    with connect() as db:
        with db.transaction():
            # IF NOT EXISTS alone fails when `serve` and `place` start together.
            db.execute("SELECT pg_advisory_xact_lock(1)")
            db.execute(SCHEMA)
        if args.command == "place":
            place_order(db, args.order, args.cents, args.card, roll_back=args.roll_back)
            return
    serve("mark-paid", mark_paid)


if __name__ == "__main__":
    main()
