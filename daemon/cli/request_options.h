#pragma once

// Options shared by several operator commands, and their conversion to request fields.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "cli/command.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::cli {

// Parses a timestamp, `now`, or a duration before now such as `2h`. `option` is the name for
// errors.
Result<Timestamp> ParseTimeOption(std::string_view option, std::string_view text);

// Converts a count option to its request field, in which 0 selects the default.
Result<std::uint32_t> ParsePositiveCount(std::string_view option,
                                         std::optional<std::int64_t> value);

// One option for each field of Filter: `correlation_id` is `--correlation-id`.
class FilterOptions {
 public:
  static FilterOptions AddAllExcept(Command& command,
                                    std::initializer_list<std::string_view> fields);
  static FilterOptions AddOnly(Command& command, std::initializer_list<std::string_view> fields);

  // An empty value is an error, so that an unset shell variable does not match every row.
  Status ApplyTo(v1::Filter& filter) const;

 private:
  struct Option {
    std::string field;
    std::string name;
    const std::optional<std::string>* value;
  };
  FilterOptions(Command& command, std::initializer_list<std::string_view> fields,
                bool include_listed);

  std::vector<Option> options_;
};

// --limit and --page.
class PageOptions {
 public:
  explicit PageOptions(Command& command);

  template <typename Request>
  Status ApplyTo(Request& request) const {
    request.set_limit(SP_TRY(ParsePositiveCount("--limit", *limit_)));
    request.set_page_token(token_->value_or(""));
    return {};
  }

 private:
  const std::optional<std::int64_t>* limit_;
  const std::optional<std::string>* token_;
};

const bool& AddJsonFlag(Command& command);

const std::optional<std::int64_t>& AddMaxOption(Command& command);

}  // namespace sidepost::cli
