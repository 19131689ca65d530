#include "delivery/callback_session.h"

#include <cstddef>
#include <limits>
#include <utility>

namespace sidepost::delivery {

Status CallbackSession::Attach(std::string_view handler_name,
                               const config::HandlerSettings& settings) {
  handle_ = SP_TRY(
      dispatcher_.AttachTransport(handler_name, *this,
                                  {.max_in_flight = static_cast<std::size_t>(settings.concurrency),
                                   .max_batch_bytes = std::numeric_limits<int>::max()}));
  dispatcher_.MarkWritable(handle_);
  return {};
}

void CallbackSession::Drain() {
  dispatcher_.DrainTransport(handle_);
  is_draining_ = true;
  DetachIfDrained();
}

bool CallbackSession::SendBatch(std::span<const dispatch::Delivery> deliveries) {
  for (const dispatch::Delivery& delivery : deliveries) {
    ++pending_call_count_;
    StartCall(delivery);
  }
  return true;
}

void CallbackSession::EndCall(std::int64_t nonce, CallResult result) {
  if (auto outcome = ResolveCallOutcome(nonce, std::move(result))) {
    dispatcher_.ReportOutcomes(handle_, std::span(&*outcome, 1));
  }
  --pending_call_count_;
  DetachIfDrained();
}

// The deliveries still in flight are those that ended with kConnectionLost.
void CallbackSession::DetachIfDrained() {
  if (is_draining_ && pending_call_count_ == 0) {
    dispatcher_.DetachTransport(handle_, dispatch::DisconnectReason::kAbrupt);
  }
}

}  // namespace sidepost::delivery
