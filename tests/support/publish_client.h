// A client of `Sidecar.Publish`.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <chrono>
#include <memory>
#include <string>

#include "sidepost/v1/sidecar.grpc.pb.h"
#include "support/sidecar.h"
#include "support/wait.h"

namespace sidepost::test {

// Appends an event of type `Placed` with key "k".
inline v1::Event& AddEvent(v1::PublishRequest& request, const std::string& payload) {
  v1::Event& event = *request.add_events();
  event.set_type("Placed");
  event.set_key("k");
  event.set_payload(payload);
  return event;
}

inline grpc::Status CallPublish(const Sidecar& sidecar, const v1::PublishRequest& request,
                                v1::PublishResponse& response,
                                const std::shared_ptr<grpc::ChannelCredentials>& credentials =
                                    grpc::InsecureChannelCredentials()) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kDefaultTimeout);
  return v1::Sidecar::NewStub(grpc::CreateChannel(sidecar.grpc(), credentials))
      ->Publish(&context, request, &response);
}

}  // namespace sidepost::test
