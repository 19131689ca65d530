#include "replica/peer_health.h"

#include <algorithm>
#include <utility>

#include "replica/peer_health.sql.h"

namespace sidepost::replica {

void PeerHealth::SetLocalStatus(const WorkId& work,
                                std::optional<telemetry::Dependency> failed_dependency,
                                Instant now) {
  const std::scoped_lock lock(mutex_);
  local_statuses_[work] = {.failed_dependency = failed_dependency,
                           .expires_at = now + kLocalStatusTtl};
}

void PeerHealth::RemoveLocalStatus(const WorkId& work) {
  const std::scoped_lock lock(mutex_);
  local_statuses_.erase(work);
}

void PeerHealth::MarkStopping() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
}

PeerAvailability PeerHealth::GetAvailability(const WorkId& work, Instant now) const {
  const std::scoped_lock lock(mutex_);
  if (now >= peers_expire_at_) return PeerAvailability::kUnknown;
  return healthy_peers_.contains(work) ? PeerAvailability::kAvailable : PeerAvailability::kNone;
}

std::vector<std::string> PeerHealth::ListHealthyPeers(const WorkId& work, Instant now) const {
  const std::scoped_lock lock(mutex_);
  const auto peers = healthy_peers_.find(work);
  if (now >= peers_expire_at_ || peers == healthy_peers_.end()) return {};
  return peers->second;
}

postgres::Statement PeerHealth::BuildExchangeStatement(std::string_view replica_id,
                                                       Instant now) const {
  std::vector<std::string_view> workers;
  std::vector<std::string_view> scopes;
  postgres::Array<std::string_view> failed_dependencies;
  const std::scoped_lock lock(mutex_);
  for (const auto& [work, status] : local_statuses_) {
    if (is_stopping_ || now >= status.expires_at) continue;
    workers.push_back(GetName(work.worker));
    scopes.emplace_back(work.scope);
    if (status.failed_dependency) {
      failed_dependencies.Add(GetName(*status.failed_dependency));
    } else {
      failed_dependencies.AddNull();
    }
  }
  return postgres::Statement(sql::kExchangeWorkStatus, replica_id, workers, scopes,
                             std::move(failed_dependencies), kPeerStatusTtl);
}

void PeerHealth::ApplyExchangeResult(const postgres::Rows& rows, Instant now) {
  std::map<WorkId, std::vector<std::string>> healthy_peers;
  for (const postgres::Row& row : rows) {
    const auto* worker = std::ranges::find(telemetry::kWorkers, row.GetText("worker"),
                                           &telemetry::WorkerDefinition::name);
    if (worker == telemetry::kWorkers.end()) continue;  // A worker of a later release.
    healthy_peers[{.worker = worker->id, .scope = row.Get<std::string>("scope")}] =
        row.GetVector<std::string>("replica_ids");
  }
  const std::scoped_lock lock(mutex_);
  healthy_peers_.swap(healthy_peers);
  peers_expire_at_ = now + kPeerStatusTtl;
}

}  // namespace sidepost::replica
