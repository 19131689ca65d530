// Servers private to one test, which may stop, kill and freeze them. scripts/server runs them.
#pragma once

#include <string>
#include <string_view>

#include "support/environment.h"
#include "support/process.h"

namespace sidepost::test {

class PrivateServer {
 public:
  PrivateServer(const PrivateServer&) = delete;
  PrivateServer& operator=(const PrivateServer&) = delete;

  // Each returns once it has taken effect. The address and the data persist across a stop.
  void Stop() const { RunServerScript("stop"); }
  void Kill() const { RunServerScript("kill"); }
  void Start() const { RunServerScript("start"); }
  void Freeze() const { RunServerScript("freeze"); }
  void Unfreeze() const { RunServerScript("thaw"); }

  std::string GetDirectory() const { return parent_directory_.path() + "/server"; }

  // The value of a variable that scripts/server printed, such as "KAFKA_SECURE".
  std::string GetVariable(std::string_view name) const;

 protected:
  PrivateServer(const std::string& kind, const Arguments& options);
  ~PrivateServer();

  void RunServerScript(const std::string& action, const Arguments& extra_arguments = {}) const;

 private:
  TempDirectory parent_directory_;
};

// A server that has a Postgres URL.
class PrivateDatabaseServer : public PrivateServer {
 public:
  std::string url() const { return GetVariable("DATABASE_URL"); }
  int port() const;

 protected:
  using PrivateServer::PrivateServer;
};

// Starts in under a second. `settings` are like "max_prepared_transactions=10".
class PrivatePostgres : public PrivateDatabaseServer {
 public:
  explicit PrivatePostgres(const Arguments& settings = {})
      : PrivateDatabaseServer("postgres", settings) {}
};

// A streaming standby.
class Standby : public PrivateDatabaseServer {
 public:
  explicit Standby(const PrivatePostgres& primary)
      : PrivateDatabaseServer("standby", {"--of", primary.GetDirectory()}) {}

  void Promote() const { RunServerScript("promote"); }
};

// In transaction mode.
class PgBouncer : public PrivateDatabaseServer {
 public:
  // `settings` are like "pkt_buf=65536".
  explicit PgBouncer(const PrivatePostgres& server, Arguments settings = {})
      : PrivateDatabaseServer("pgbouncer", [&] {
          settings.insert(settings.begin(), {"--of", server.GetDirectory()});
          return settings;
        }()) {}

  // Its clients stay connected.
  void SetTargetServer(const Standby& server) const {
    RunServerScript("repoint", {server.GetDirectory()});
  }
};

// Costs about 5 s of CPU per start, so one test should cover several cases.
class PrivateKafka : public PrivateServer {
 public:
  // `options` are those of `scripts/server kafka`.
  explicit PrivateKafka(const Arguments& options = {}) : PrivateServer("kafka", options) {}

  // Options for a broker that enforces ACLs, and allows access to resources that have no ACL.
  static Arguments GetAuthorizerOptions() {
    return {"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found=true"};
  }

  std::string brokers() const { return GetVariable("KAFKA_BROKERS"); }
};

}  // namespace sidepost::test
