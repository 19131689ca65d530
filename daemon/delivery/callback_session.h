#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/result.h"
#include "config/topology.h"
#include "delivery/callback_policy.h"
#include "dispatch/dispatcher.h"

namespace sidepost::delivery {

// The DeliveryTransport for one connection to a callback address, for any callback protocol. While
// the application is unreachable there is no session, so the handler is not attached on this
// replica. A subclass implements StartCall(), and keeps the session alive while calls are pending.
//
// Attach(), Drain() and EndCall() must run on one thread.
class CallbackSession : public dispatch::DeliveryTransport {
 public:
  explicit CallbackSession(dispatch::Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

  // Starts deliveries, with at most `settings.concurrency` in flight.
  Status Attach(std::string_view handler_name, const config::HandlerSettings& settings);

  // Starts no further call, and detaches once every pending call has ended.
  void Drain();

  bool SendBatch(std::span<const dispatch::Delivery> deliveries) final;

 protected:
  // Starts an asynchronous call, which must end in one EndCall(). Runs on any thread, under the
  // constraints of SendBatch().
  virtual void StartCall(const dispatch::Delivery& delivery) = 0;

  // kConnectionLost is valid only while is_draining().
  void EndCall(std::int64_t nonce, CallResult result);

  [[nodiscard]] bool is_draining() const { return is_draining_; }

 private:
  void DetachIfDrained();

  dispatch::Dispatcher& dispatcher_;
  dispatch::TransportHandle handle_;
  std::atomic<int> pending_call_count_ = 0;
  bool is_draining_ = false;
};

}  // namespace sidepost::delivery
