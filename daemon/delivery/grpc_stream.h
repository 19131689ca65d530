#pragma once

#include <set>

#include "config/topology.h"
#include "delivery/event_loop.h"
#include "dispatch/dispatcher.h"
#include "sidepost/v1/sidecar.grpc.pb.h"

namespace sidepost::delivery {

using AsyncSubscribeService = v1::Sidecar::WithAsyncMethod_Subscribe<v1::Sidecar::Service>;

// Serves Sidecar.Subscribe. Each stream is a DeliveryTransport. After the first AcceptStreams(), it
// is accessed only on the event loop's thread.
class GrpcStreamServer {
 public:
  GrpcStreamServer(AsyncSubscribeService& service, EventLoop& loop,
                   dispatch::Dispatcher& dispatcher, const config::Topology& topology)
      : service_(service), loop_(loop), dispatcher_(dispatcher), topology_(topology) {}

  // Accepts streams asynchronously, until the gRPC server shuts down.
  void AcceptStreams();

  // Ends every open stream with UNAVAILABLE.
  void CloseStreams();

 private:
  class Stream;

  AsyncSubscribeService& service_;
  EventLoop& loop_;
  dispatch::Dispatcher& dispatcher_;
  const config::Topology& topology_;
  std::set<Stream*> open_streams_;
};

}  // namespace sidepost::delivery
