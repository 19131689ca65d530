#include <rapidcheck.h>
#include <simdjson.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <chrono>
#include <string>
#include <vector>

#include "base/text.h"
#include "support/scoped_variable.h"
#include "telemetry/health.h"
#include "telemetry/json.h"
#include "telemetry/log_rate_limiter.h"
#include "telemetry/metrics.h"
#include "telemetry/tracing.h"

namespace sidepost::telemetry {
namespace {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("a repeated warning is logged once per window, with the suppressed count") {
  LogRateLimiter limiter;
  const Instant start = Clock::now();
  CHECK(limiter.AdmitMessage("{}", "down", start) == 0);
  CHECK_FALSE(limiter.AdmitMessage("{}", "down", start));
  CHECK_FALSE(limiter.AdmitMessage("{}", "down", start + LogRateLimiter::kWindow / 2));
  CHECK(limiter.AdmitMessage("{}", "down", start + LogRateLimiter::kWindow) == 2);
}

TEST_CASE("the log rate limit applies to each format string separately") {
  LogRateLimiter limiter;
  const Instant now = Clock::now();
  std::size_t admitted_count = 0;
  for (int i = 0; i < 1000; ++i)
    admitted_count += limiter.AdmitMessage("{}", std::to_string(i), now) ? 1 : 0;
  CHECK(admitted_count == LogRateLimiter::kMaxMessagesPerWindow);
  CHECK(limiter.AdmitMessage("other", "other", now) == 0);
}

TEST_CASE("any bytes encode to a valid JSON string") {
  simdjson::dom::parser parser;
  CHECK(rc::check([&](const std::vector<char>& bytes) {
    const std::string text = std::string(bytes.begin(), bytes.end()) + "\"\\";
    RC_ASSERT(parser.parse(ToJsonString(text)).get_string().value() == ToPrintable(text));
  }));
}

TEST_CASE("health reports the worst component status and the last error") {
  Health health;
  CHECK(health.GetReport().status == HealthStatus::kUnhealthy);
  health.SetUnhealthy({WorkerId::kRelay, Dependency::kKafka}, "connecting");
  health.SetReady(true);
  health.SetHealthy({WorkerId::kRelay, Dependency::kKafka});
  CHECK_FALSE(health.GetReport().last_error.has_value());
  CHECK(health.GetReport().status == HealthStatus::kHealthy);
  health.SetUnhealthy({WorkerId::kRelay, Dependency::kKafka}, "unreachable");
  health.SetDegraded({WorkerId::kIntake, Dependency::kTopics}, "held");
  CHECK(health.GetReport().status == HealthStatus::kUnhealthy);
  health.SetHealthy({WorkerId::kRelay, Dependency::kKafka});
  const Health::Report report = health.GetReport();
  CHECK(report.status == HealthStatus::kDegraded);
  CHECK(report.last_error.value_or(Health::LastError{}).cause == "held");
}

TEST_CASE("a worker without a heartbeat for kHeartbeatTimeout fails liveness") {
  Health health;
  const Instant start = Clock::now();
  health.RecordHeartbeat(WorkerId::kRelay, start);
  CHECK(health.GetReport(start + Health::kHeartbeatTimeout / 2).is_live);
  CHECK_FALSE(health.GetReport(start + Health::kHeartbeatTimeout).is_live);
}

TEST_CASE("label values are escaped, and families with the same name share their series") {
  CounterFamily("test_shared_total", "Help.", {"topic"}).GetSeries({"a\"}\n\xff"}).Add(2);
  CounterFamily("test_shared_total", "Help.", {"topic"}).GetSeries({"a\"}\n\xff"}).Add();
  CHECK_THAT(RenderMetrics("s"),
             ContainsSubstring(R"(test_shared_total{topic="a\"}\\x0a\\xff",service="s"} 3)"));
}

TEST_CASE("series beyond kMaxSeriesPerFamily are aggregated as (other)") {
  const CounterFamily family("test_bounded_total", "Help.", {"topic"});
  for (std::size_t i = 0; i < kMaxSeriesPerFamily + 7; ++i)
    family.GetSeries({std::to_string(i)}).Add();
  CHECK_THAT(RenderMetrics("s"),
             ContainsSubstring("test_bounded_total{topic=\"(other)\",service=\"s\"} 7\n"));
}

TEST_CASE("histograms record seconds, and clamp a negative duration to 0") {
  const Histogram histogram = HistogramFamily("test_seconds", "Help.").GetSeries();
  histogram.Observe(std::chrono::milliseconds(1500));
  histogram.Observe(std::chrono::seconds(-9));
  CHECK_THAT(RenderMetrics("s"),
             ContainsSubstring("test_seconds_sum{service=\"s\"} 1.5\n") &&
                 ContainsSubstring("test_seconds_bucket{service=\"s\",le=\"0.001\"} 1\n") &&
                 ContainsSubstring("test_seconds_bucket{service=\"s\",le=\"2.5\"} 2\n"));
}

TEST_CASE("an invalid tracing variable is rejected with its name and value") {
  const test::ScopedVariable sampler("OTEL_TRACES_SAMPLER", "parentbased_traceidratio");
  const test::ScopedVariable ratio("OTEL_TRACES_SAMPLER_ARG", "10%");
  const Status started = StartTracing({.otlp_endpoint = "127.0.0.1:1"}, "test");
  REQUIRE_FALSE(started.has_value());
  CHECK_THAT(started.error().message, ContainsSubstring("OTEL_TRACES_SAMPLER_ARG is '10%'"));
  CHECK_FALSE(IsTracingEnabled());
}

}  // namespace
}  // namespace sidepost::telemetry
