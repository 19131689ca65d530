#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sidepost::kafka {

// The result of a produce batch.
enum class DeliveryStatus : std::uint8_t {
  kDelivered,
  kRejected,     // The batch is too large, or one of its records is invalid.
  kTopicFailed,  // The topic does not exist, or authorization failed.
  kInterrupted,  // Connection or producer error. The batch may have been written.
  kFailed,       // Any other broker error, transient or permanent.
};

struct DeliveryReport {
  std::string_view topic;
  int partition = 0;
  DeliveryStatus status = DeliveryStatus::kDelivered;
  std::string cause;
};

}  // namespace sidepost::kafka
