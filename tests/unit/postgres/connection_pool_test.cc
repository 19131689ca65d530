#include "postgres/connection_pool.h"

#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <future>

namespace sidepost::postgres {
namespace {

TEST_CASE("a connection pool reuses a released connection, and times out when exhausted") {
  ConnectionPool pool({}, 2, std::chrono::milliseconds(10));
  const auto first = pool.Acquire().value();
  auto second = pool.Acquire().value();
  CHECK(first != second);

  const auto third = pool.Acquire();
  REQUIRE_FALSE(third);
  CHECK(third.error().kind == ErrorKind::kUnavailable);
  CHECK(third.error().message ==
        "timed out after 10ms waiting for a Postgres connection (pool size 2)");

  const Connection* released = second.get();
  second.reset();
  CHECK(pool.Acquire().value().get() == released);
}

TEST_CASE("releasing a pooled connection unblocks a waiting thread") {
  ConnectionPool pool({}, 1, std::chrono::seconds(60));
  auto connection = pool.Acquire().value();
  auto waiter = std::async(std::launch::async, [&] { return pool.Acquire().has_value(); });
  CHECK(waiter.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout);
  connection.reset();
  CHECK(waiter.get());
}

}  // namespace
}  // namespace sidepost::postgres
