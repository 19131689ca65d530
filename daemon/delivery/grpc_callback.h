#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/result.h"
#include "config/topology.h"
#include "delivery/event_loop.h"
#include "dispatch/dispatcher.h"
#include "sidepost/v1/sidecar.grpc.pb.h"

namespace sidepost::delivery {

// Delivers one handler's messages by calling Handler.Handle on its `callback` address. It has one
// CallbackSession for each period in which the channel is READY. Start() and Close() must run on
// the event loop's thread.
class GrpcCallback {
 public:
  static Result<std::unique_ptr<GrpcCallback>> Create(const std::string& handler_name,
                                                      const config::HandlerSettings& settings,
                                                      dispatch::Dispatcher& dispatcher);
  GrpcCallback(std::string handler_name, const config::HandlerSettings& settings,
               dispatch::Dispatcher& dispatcher, const std::shared_ptr<grpc::Channel>& channel);

  // Connects, and reconnects after each failure until Close().
  void Start(EventLoop& loop);

  // Cancels the pending calls.
  void Close();

 private:
  class Session;

  void WatchChannelState();

  std::string handler_name_;
  const config::HandlerSettings& settings_;
  dispatch::Dispatcher& dispatcher_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<v1::Handler::Stub> stub_;
  EventLoop* loop_ = nullptr;
  std::shared_ptr<Session> session_;
  bool has_logged_unreachable_ = false;
  bool is_closed_ = false;

  std::mutex mutex_;  // Guards pending_calls_, because calls start on any thread.
  std::set<grpc::ClientContext*> pending_calls_;
};

}  // namespace sidepost::delivery
