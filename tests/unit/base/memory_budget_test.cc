#include "base/memory_budget.h"

#include <catch2/catch_test_macros.hpp>

namespace sidepost {
namespace {

TEST_CASE("a memory account admits one item of any size, and counts it in its parent") {
  MemoryAccount parent(1000);
  MemoryAccount account(100, &parent);
  const auto stop_waiting = [] { return false; };
  auto reservation = account.WaitAndReserve(300, stop_waiting);
  REQUIRE(reservation);
  CHECK(parent.GetAvailableBytes() == 700);
  CHECK_FALSE(account.WaitAndReserve(1, stop_waiting));
  CHECK(account.WaitAndReserve(40, [&] {
    reservation->ShrinkTo(60);
    return true;
  }));
  reservation.reset();
  CHECK(parent.used_bytes() == 0);
}

}  // namespace
}  // namespace sidepost
