#include "operations/session.h"

#include <chrono>

#include "migration/connection_options.h"
#include "migration/upgrade_state.h"
#include "operations/session.sql.h"

namespace sidepost::operations {

postgres::Options BuildSessionOptions(const config::Topology& topology) {
  postgres::Options options = migration::BuildConnectionOptions(topology, "operator");
  options.timeout = std::chrono::seconds(60);
  return options;
}

Session::Session(const config::Topology& topology, ProgressCallback on_progress)
    : topology_(&topology),
      on_progress_(std::move(on_progress)),
      connection_(std::make_unique<postgres::Connection>(BuildSessionOptions(topology))) {}

Session::Session(const config::Topology& topology,
                 postgres::ConnectionPool::PooledConnection connection)
    : topology_(&topology), connection_(std::move(connection)) {}

Status Session::RunTransaction(const std::function<Status()>& body) {
  SP_TRY(connection_->Connect());
  if (schema_checked_session_ != connection_->session()) {
    SP_TRY(migration::CheckSchema(*connection_, *topology_));
    schema_checked_session_ = connection_->session();
  }
  return connection_->RunTransaction([&]() -> Status {
    SP_TRY(connection_->RunScript(sql::kForceIndexPlans));
    return body();
  });
}

void Session::ReportProgress(std::uint64_t affected_count) const {
  if (on_progress_) on_progress_(affected_count);
}

}  // namespace sidepost::operations
