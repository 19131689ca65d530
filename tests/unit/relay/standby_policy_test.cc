#include "relay/standby_policy.h"

#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <optional>

namespace sidepost::relay {
namespace {

using namespace std::chrono_literals;

struct StandbyFixture {
  const Instant start = Instant() + 1h;
  StandbyPolicy policy{6s};
};

TEST_CASE_METHOD(StandbyFixture, "a handover lasts while the peer supports the topic") {
  policy.OnHandover("orders");
  policy.OnPeerState(true, true, start);
  policy.OnPeerState(true, false, start + 1s);
  policy.OnPeerState(true, true, start + 1h);
  CHECK(policy.handed_over_topic() == "orders");

  policy.OnPeerState(false, false, start + 1h);
  CHECK_FALSE(policy.handed_over_topic());
  CHECK(policy.handover_allowed_at() < start);
}

TEST_CASE_METHOD(StandbyFixture, "a lease that no peer acquires is reacquired and kept") {
  policy.OnHandover("orders");
  policy.OnPeerState(true, true, start);
  const Instant timed_out_at = start + StandbyPolicy::kVacancyTimeout;
  policy.OnPeerState(true, true, timed_out_at);
  CHECK_FALSE(policy.handed_over_topic());
  CHECK(policy.handover_allowed_at() == timed_out_at + StandbyPolicy::kHandoverBackoff);
}

TEST_CASE_METHOD(StandbyFixture, "a stopping standby waits for the events that preceded its stop") {
  CHECK_FALSE(policy.IsDrained(start));
  policy.RequestStop(start);
  policy.OnHolderProgress(5, 9);
  policy.OnHolderProgress(9, 20);
  CHECK_FALSE(policy.IsDrained(start + 6s));
  CHECK(policy.IsDrained(start + 8s));

  policy.OnHolderProgress(10, 30);
  CHECK(policy.IsDrained(start));
}

}  // namespace
}  // namespace sidepost::relay
