"""The benchmark's Python handler: acks COUNT deliveries, then prints the start of each payload.

usage: handler.py ADDRESS HANDLER MAX_IN_FLIGHT COUNT
"""

import queue
import sys

import grpc
from sidepost.v1 import sidecar_pb2 as pb
from sidepost.v1 import sidecar_pb2_grpc as rpc


def main(address: str, handler: str, max_in_flight: int, count: int) -> None:
    requests: queue.SimpleQueue[pb.SubscribeRequest | None] = queue.SimpleQueue()
    requests.put(pb.SubscribeRequest(open=pb.Open(handler=handler, max_in_flight=max_in_flight)))
    payload_prefixes: list[bytes] = []
    with grpc.insecure_channel(address) as channel:
        responses = rpc.SidecarStub(channel).Subscribe(iter(requests.get, None))
        next(responses)
        print("subscribed", flush=True)
        for response in responses:
            request = pb.SubscribeRequest()
            for delivery in response.deliveries:
                payload_prefixes.append(delivery.message.payload[:20])
                request.outcomes.add(token=delivery.token).ack.SetInParent()
            requests.put(request)
            if len(payload_prefixes) >= count:
                requests.put(None)
    sys.stdout.buffer.write(b"\n".join(payload_prefixes))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
