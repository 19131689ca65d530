"""Shared by the demo's two services: the database connection and the handler loop."""

import os
import queue
import time
from collections.abc import Callable

import grpc
import psycopg
from psycopg.rows import TupleRow
from sidepost.v1 import sidecar_pb2 as pb
from sidepost.v1.sidecar_pb2_grpc import SidecarStub

Connection = psycopg.Connection[TupleRow]
HandlerFunction = Callable[[Connection, pb.Delivery], None]


class RetryError(Exception):
    """This attempt failed, and a later one may succeed."""


class RejectError(Exception):
    """The message can never succeed."""


def connect() -> Connection:
    return psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)


def settle_delivery(db: Connection, handle: HandlerFunction, delivery: pb.Delivery) -> pb.Outcome:
    """Runs `handle` in the transaction that finishes the message, so its effects happen once."""
    token = delivery.token
    try:
        with db.transaction():
            if db.execute("SELECT sidepost.ack(%s)", [token]).fetchone() == (True,):
                handle(db, delivery)
    except RetryError as error:
        print(f"attempt {delivery.attempt} failed: {error}", flush=True)
        return pb.Outcome(token=token, nack=pb.Nack(error=str(error)))
    except RejectError as error:
        print(f"rejected: {error}", flush=True)
        return pb.Outcome(token=token, reject=pb.Reject(error=str(error)))
    return pb.Outcome(token=token, committed=pb.Committed())


def subscribe(sidecar: SidecarStub, db: Connection, handler: str, handle: HandlerFunction) -> None:
    requests: queue.SimpleQueue[pb.SubscribeRequest | None] = queue.SimpleQueue()
    requests.put(pb.SubscribeRequest(open=pb.Open(handler=handler)))
    try:
        for response in sidecar.Subscribe(iter(requests.get, None), wait_for_ready=True):
            outcomes = [settle_delivery(db, handle, delivery) for delivery in response.deliveries]
            requests.put(pb.SubscribeRequest(outcomes=outcomes))
    finally:
        requests.put(None)


def serve(handler: str, handle: HandlerFunction) -> None:
    """Serves the handler indefinitely, across restarts of the sidecar and the database."""
    address = os.environ.get("SIDEPOST_ADDRESS", "127.0.0.1:7420")
    sidecar = SidecarStub(grpc.insecure_channel(address))
    while True:
        try:
            with connect() as db:
                subscribe(sidecar, db, handler, handle)
        except (grpc.RpcError, psycopg.OperationalError) as error:
            print(f"resubscribing after: {error}", flush=True)
        time.sleep(1)
