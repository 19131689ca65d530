"""The payments service: charges each OrderPlaced, and publishes PaymentCaptured."""

import json

from psycopg.types.json import Json
from sidepost.v1.sidecar_pb2 import Delivery

from service import Connection, RejectError, RetryError, connect, serve

SCHEMA = "CREATE TABLE IF NOT EXISTS payments (order_id int, cents int, attempt int)"


def charge_order(db: Connection, delivery: Delivery) -> None:
    event = json.loads(delivery.message.payload)
    order, cents, card = event["order"], event["cents"], event["card"]
    if card == "expired":
        raise RejectError(f"the card of order {order} has expired")
    if card == "flaky" and delivery.attempt == 1:
        raise RetryError(f"the bank timed out for order {order}")
    db.execute("INSERT INTO payments VALUES (%s, %s, %s)", [order, cents, delivery.attempt])
    db.execute(
        "SELECT sidepost.publish('PaymentCaptured', %s, key => %s)",
        [Json({"order": order, "cents": cents}), f"order-{order}"],
    )
    print(f"order {order}: charged {cents} cents on attempt {delivery.attempt}", flush=True)


if __name__ == "__main__":
    with connect() as setup:
        setup.execute(SCHEMA)
    serve("charge", charge_order)
