#include "telemetry/log.h"

#include <fmt/format.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/text.h"
#include "telemetry/json.h"
#include "telemetry/log_rate_limiter.h"
#include "telemetry/metrics.h"

namespace sidepost::telemetry {
namespace {

constexpr std::size_t kMaxEntryBytes = 4096;

constexpr std::array kSpdlogLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                   spdlog::level::err};

class ProcessLog {
 public:
  // Never destroyed: a library's thread may log while the process exits.
  static ProcessLog& GetInstance() {
    static auto* const log = new ProcessLog;
    return *log;
  }

  void Configure(const LogSettings& settings, std::string_view service) {
    const std::scoped_lock lock(mutex_);
    min_level_ = settings.level;
    format_ = settings.format;
    service_json_ = ToJsonString(service);
    logger_.set_pattern(format_ == LogFormat::kJson ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ",%v})"
                                                    : "%Y-%m-%dT%H:%M:%S.%eZ %v",
                        spdlog::pattern_time_type::utc);
  }

  [[nodiscard]] bool IsEnabled(LogLevel level) const { return level >= min_level_; }

  void Write(LogLevel level, std::string_view format, std::string_view entry) {
    const std::string_view level_name = kLogLevelNames.at(std::to_underlying(level));
    entries_.GetSeries({level_name}).Add();
    std::string text = ToPrintable(entry, kMaxEntryBytes);

    const std::scoped_lock lock(mutex_);
    if (level >= LogLevel::kWarn) {
      const auto suppressed_count = limiter_.AdmitMessage(format, text, Clock::now());
      if (!suppressed_count) return;
      if (*suppressed_count > 0)
        text += fmt::format(" ({} similar entries suppressed)", *suppressed_count);
    }
    const std::string line = format_ == LogFormat::kJson
                                 ? fmt::format(R"("level":"{}","service":{},"message":{})",
                                               level_name, service_json_, ToJsonString(text))
                                 : fmt::format("{:<5} {}", level_name, text);
    logger_.log(kSpdlogLevels.at(std::to_underlying(level)), spdlog::string_view_t(line));
  }

 private:
  ProcessLog() {
    logger_.set_level(spdlog::level::debug);
    Configure({}, "");
    for (const std::string_view level_name : kLogLevelNames)
      entries_.GetSeries({level_name}).Add(0);
  }

  CounterFamily entries_{"sidepost_log_entries_total",
                         "Log entries, including those that the rate limit dropped.",
                         {"level"}};
  std::atomic<LogLevel> min_level_;
  std::mutex mutex_;
  LogFormat format_ = LogFormat::kText;
  std::string service_json_;
  LogRateLimiter limiter_;
  spdlog::logger logger_{"sidepost", std::make_shared<spdlog::sinks::stderr_sink_st>()};
};

}  // namespace

void ConfigureLog(const LogSettings& settings, std::string_view service) {
  ProcessLog::GetInstance().Configure(settings, service);
}

void Log(LogLevel level, fmt::string_view format, fmt::format_args args) {
  ProcessLog& log = ProcessLog::GetInstance();
  if (!log.IsEnabled(level)) return;
  log.Write(level, {format.data(), format.size()}, fmt::vformat(format, args));
}

}  // namespace sidepost::telemetry
