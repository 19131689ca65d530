#include "dead_letters/reasons.h"

#include "telemetry/metrics.h"

namespace sidepost::dead_letters {

void CountDeadLetters(std::string_view topic, std::string_view handler, std::string_view reason,
                      std::uint64_t count) {
  static const telemetry::CounterFamily kFamily("sidepost_dead_letters_total",
                                                "Messages that became dead letters.",
                                                {"direction", "topic", "handler", "reason"});
  kFamily.GetSeries({handler.empty() ? "outbox" : "inbox", topic, handler, reason}).Add(count);
}

}  // namespace sidepost::dead_letters
