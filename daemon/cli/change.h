#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/result.h"
#include "cli/command.h"
#include "operations/session.h"
#include "sidepost/v1/admin.pb.h"

namespace sidepost::cli {

using ChangeAction =
    std::function<Result<v1::ChangeResponse>(operations::Session&, const v1::Intent&)>;

// The options of a mutating command: --dry-run, --by, --why and --json.
class ChangeOptions {
 public:
  explicit ChangeOptions(Command& command);

  [[nodiscard]] bool is_dry_run() const { return *is_dry_run_; }
  [[nodiscard]] bool IsAnyGiven() const { return *is_dry_run_ || *by_ || *why_ || *is_json_; }

  // Runs `action`, reports its progress, and prints its response. Fails with kConflict if rows were
  // skipped because they are locked.
  [[nodiscard]] Status RunAction(const config::Topology& topology,
                                 const ChangeAction& action) const;

 private:
  const bool* is_dry_run_;
  const std::optional<std::string>* by_;
  const std::optional<std::string>* why_;
  const bool* is_json_;
};

// Adds the ChangeOptions to `command`, and sets `action` as its action.
void SetChangeAction(Command& command, ChangeAction action);

}  // namespace sidepost::cli
