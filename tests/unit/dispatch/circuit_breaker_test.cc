#include "dispatch/circuit_breaker.h"

#include <catch2/catch_test_macros.hpp>
#include <chrono>

#include "dispatch/shard_borrower.h"

namespace sidepost::dispatch {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart{1h};

CircuitBreaker CreateOpenBreaker() {
  CircuitBreaker breaker({.failure_threshold = 1}, 10s);
  breaker.RecordFailure(/*is_first_attempt=*/true, kStart);
  return breaker;
}

TEST_CASE("the breaker opens after failure_threshold first attempts with no success between") {
  CircuitBreaker breaker({.failure_threshold = 2}, 10s);
  breaker.RecordFailure(/*is_first_attempt=*/true, kStart);
  breaker.RecordSuccess();
  breaker.RecordFailure(/*is_first_attempt=*/true, kStart);
  breaker.RecordFailure(/*is_first_attempt=*/false, kStart);
  CHECK(breaker.GetDeliveryQuota(kStart) == kUnlimitedQuota);
  breaker.RecordFailure(/*is_first_attempt=*/true, kStart);
  CHECK(breaker.state() == CircuitBreaker::State::kOpenAfterFailures);
}

TEST_CASE("the breaker opens after two ack_timeouts with no outcome, unless it is off") {
  for (const bool is_enabled : {true, false}) {
    CircuitBreaker breaker({.is_enabled = is_enabled}, 10s);
    breaker.ClearUnresponsive(kStart + 5s);
    breaker.RecordMissedDeadline(kStart);
    breaker.AdvanceTime(kStart + 24s);
    CHECK_FALSE(breaker.is_open());
    breaker.AdvanceTime(kStart + 25s);
    CHECK(breaker.is_open() == is_enabled);
  }
}

TEST_CASE("an open breaker allows one probe at a time and one a second") {
  CircuitBreaker breaker = CreateOpenBreaker();
  CHECK(breaker.GetDeliveryQuota(kStart + 999ms) == 0);
  breaker.RecordDeliveryStart(7, kStart + 1s);
  breaker.RecordDeliveryEnd(6);
  CHECK(breaker.GetDeliveryQuota(kStart + 5s) == 0);
  breaker.RecordDeliveryEnd(7);
  CHECK(breaker.GetDeliveryQuota(kStart + 1999ms) == 0);
  CHECK(breaker.GetDeliveryQuota(kStart + 2s) == 1);
}

TEST_CASE("the outcome committed closes the breaker only once it is confirmed") {
  CircuitBreaker breaker = CreateOpenBreaker();
  breaker.RecordCommittedOutcome();
  breaker.RecordConfirmation(/*is_confirmed=*/false);
  CHECK(breaker.is_open());
  breaker.RecordConfirmation(/*is_confirmed=*/true);
  CHECK_FALSE(breaker.is_open());
}

TEST_CASE("a borrowed shard is returned after one probe") {
  CircuitBreaker breaker = CreateOpenBreaker();
  ShardBorrower borrower(kStart);
  borrower.Update(breaker, /*owns_borrowed_shard=*/false, kStart + 3s);
  REQUIRE(borrower.CanProbe(breaker));
  breaker.RecordDeliveryStart(1, kStart + 3s);
  borrower.Update(breaker, /*owns_borrowed_shard=*/true, kStart + 12s);
  CHECK(borrower.is_borrowing());
  breaker.RecordDeliveryEnd(1);
  CHECK_FALSE(borrower.CanProbe(breaker));
  borrower.Update(breaker, /*owns_borrowed_shard=*/true, kStart + 13s);
  borrower.Update(breaker, /*owns_borrowed_shard=*/false, kStart + 15s);
  CHECK_FALSE(borrower.is_borrowing());
}

}  // namespace
}  // namespace sidepost::dispatch
