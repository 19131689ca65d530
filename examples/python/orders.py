"""The orders service. `orders.py 7` places order 7; `orders.py` closes invoiced orders."""

import json
import logging
import os
import queue
import sys
import time
import uuid

import grpc
import psycopg
from psycopg.types.json import Json
from sidepost.v1 import sidecar_pb2 as pb
from sidepost.v1.sidecar_pb2_grpc import SidecarStub
from sqlalchemy import create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

DATABASE_URL = os.environ["DATABASE_URL"]
SIDEPOST_ADDRESS = os.environ.get("SIDEPOST_ADDRESS", "127.0.0.1:7421")
log = logging.getLogger("orders")
engine = create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(DATABASE_URL))


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    status: Mapped[str]


class Event(Base):
    """To an ORM the outbox is an ordinary table. Map only the columns that you use."""

    __tablename__ = "outbox"
    __table_args__ = ({"schema": "sidepost"},)
    id: Mapped[uuid.UUID] = mapped_column(primary_key=True, default=uuid.uuid4)
    type: Mapped[str]
    key: Mapped[str]
    payload: Mapped[str]


def place_order(order: int) -> None:
    """Stores the order and its event, or neither."""
    with Session(engine) as session, session.begin():
        session.add(Order(id=order, status="placed"))
        session.add(Event(type="OrderPlaced", key=str(order), payload=json.dumps({"order": order})))


def close_order(db: psycopg.Connection, delivery: pb.Delivery) -> None:
    order = json.loads(delivery.message.payload)["order"]
    with db.transaction():
        if db.execute("SELECT sidepost.ack(%s)", [delivery.token]).fetchone() == (True,):
            db.execute("UPDATE orders SET status = 'closed' WHERE id = %s", [order])
            db.execute(
                "SELECT sidepost.publish('OrderClosed', %s, key => %s, headers => %s)",
                [Json({"order": order}), order, Json({"language": "python"})],
            )


def subscribe() -> None:
    """Handles deliveries until the stream or the database connection ends."""
    requests: queue.SimpleQueue[pb.SubscribeRequest | None] = queue.SimpleQueue()
    requests.put(pb.SubscribeRequest(open=pb.Open(handler="close-order")))
    with psycopg.connect(DATABASE_URL) as db, grpc.insecure_channel(SIDEPOST_ADDRESS) as channel:
        try:
            for response in SidecarStub(channel).Subscribe(iter(requests.get, None)):
                for delivery in response.deliveries:
                    try:
                        close_order(db, delivery)
                        outcome = pb.Outcome(token=delivery.token, committed=pb.Committed())
                    except (ValueError, LookupError, TypeError, psycopg.Error) as error:
                        outcome = pb.Outcome(token=delivery.token, nack=pb.Nack(error=repr(error)))
                    requests.put(pb.SubscribeRequest(outcomes=[outcome]))
                if db.broken:
                    return
        finally:
            requests.put(None)


if __name__ == "__main__":
    Base.metadata.create_all(engine, [Base.metadata.tables["orders"]])
    if len(sys.argv) > 1:
        place_order(int(sys.argv[1]))
        sys.exit()
    while True:
        try:
            subscribe()
        except (grpc.RpcError, psycopg.OperationalError) as error:
            log.warning("resubscribing: %s", error)
        time.sleep(1)
