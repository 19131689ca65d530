#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/memory_budget.h"
#include "base/time.h"
#include "dispatch/queue_entry.h"

namespace sidepost::dispatch {

struct Delivery {
  const QueueEntry* entry;
  std::string token;
  std::string_view traceparent;  // Overrides entry->message.fields.traceparent.
  Timestamp deadline;
  // The transport reserves entry->wire_bytes here for as long as it keeps a copy of the delivery.
  MemoryAccount* send_account;
};

// A channel to the application: one Subscribe stream, or one connection to a callback address.
class DeliveryTransport {
 public:
  DeliveryTransport() = default;
  DeliveryTransport(const DeliveryTransport&) = delete;
  DeliveryTransport& operator=(const DeliveryTransport&) = delete;
  virtual ~DeliveryTransport() = default;

  // Starts an asynchronous send. Returns true if the transport is still writable; otherwise it
  // calls Dispatcher::MarkWritable() later. Called on any thread with the dispatcher's mutex held,
  // so it must neither block nor call the dispatcher.
  virtual bool SendBatch(std::span<const Delivery> deliveries) = 0;

  // Called, under the same constraints, while other deliveries wait for memory. A transport whose
  // sends have no deadline disconnects if one that started before `threshold` is still pending.
  virtual void CancelStalledSend(Instant /*threshold*/) {}
};

}  // namespace sidepost::dispatch
