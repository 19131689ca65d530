// TLS on the Postgres connection and on the gRPC listener.

#include <fmt/format.h>
#include <grpcpp/grpcpp.h>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <filesystem>
#include <memory>
#include <string>
#include "postgres/connection.h"
#include "support/credentials.h"
#include "support/numbered_events.h"
#include "support/publish_client.h"
#include "support/servers.h"
#include "support/sidecar.h"

namespace sidepost::test {
namespace {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("Postgres is reached over verified TLS, and a rotated password needs no restart") {
  const TestCertificates certificates;
  const PrivatePostgres server;
  Database db(server.url());
  // Postgres requires a key file that only its own user can read.
  for (const std::string name : {"server.crt", "server.key"}) {
    db.Exec(
        fmt::format("COPY (SELECT regexp_split_to_table($pem${}$pem$, '\\n')) "
                    "TO PROGRAM 'umask 077 && cat >{}'",
                    ReadFile(certificates.GetPath(name)), name));
  }
  db.Exec("ALTER SYSTEM SET ssl = on");
  db.Exec("SELECT pg_reload_conf()");
  WaitUntil("TLS is enabled", [&] { return db.Connect().QueryText("SHOW ssl") == "on"; });
  const DatabaseUrl role = db.CreateRole();
  db.Exec(fmt::format("GRANT CREATE ON DATABASE {0} TO {1}; ALTER ROLE {1} PASSWORD 'old-secret'",
                      db.name(), role.user));

  Service service(db, "publish: {Counted: '${TOPIC}'}");
  const std::string url_prefix = fmt::format(
      "host=127.0.0.1 port={} dbname={} user={} password=${{file:{}}} sslmode=verify-full "
      "sslrootcert=",
      role.port, role.database, role.user, certificates.WriteFile("password", "old-secret"));
  service.database_url = url_prefix + certificates.GetPath("untrusted.crt");
  const ProcessResult untrusted_result = service.RunCommand({"migrate"});
  CHECK(untrusted_result.exit_code != 0);
  CHECK_THAT(untrusted_result.stderr_text, ContainsSubstring("certificate verify failed") &&
                                               !ContainsSubstring(std::string(kSecretSuffix)));

  service.database_url = url_prefix + certificates.GetPath("ca.crt");
  const Sidecar sidecar(service);
  const std::string sessions_clause =
      " FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE usename = $1";
  PublishNumberedEvents(db, service.topic, 1, 1);
  WaitUntilRelayed(db);
  CHECK(db.QueryBool("SELECT bool_and(ssl)" + sessions_clause, {role.user}));

  db.Exec("ALTER ROLE " + role.user + " PASSWORD 'new-secret'");
  db.Exec("SELECT pg_terminate_backend(pid)" + sessions_clause, {role.user});
  PublishNumberedEvents(db, service.topic, 2, 2);
  WaitForUnhealthyCause(sidecar, "password authentication failed");
  certificates.WriteFile("password", "new-secret");
  WaitUntilRelayed(db);
  CheckNoSecretIsExposed(sidecar);
}

TEST_CASE("no query stalls behind a TLS endpoint that sends 16 KB records", "[alone]") {
  const TestCertificates certificates;
  const std::string key_path = certificates.GetPath("server.key");
  std::filesystem::permissions(key_path, std::filesystem::perms::others_read,
                               std::filesystem::perm_options::add);
  const PrivatePostgres server;
  const PgBouncer endpoint(
      server, {"pkt_buf=65536", "client_tls_sslmode=require", "client_tls_key_file=" + key_path,
               "client_tls_cert_file=" + certificates.GetPath("server.crt")});
  int stall_count = 0;
  for (int row_count = 100; row_count < 700; row_count += 10) {
    // A new connection has a 16 KB input buffer, which a partial row leaves too small for a record.
    postgres::Connection connection(
        {.read_url = [&]() -> Result<std::string> { return endpoint.url() + "?sslmode=require"; }});
    // The callback runs after each second without input.
    CHECK(connection.RunScript(fmt::format("SELECT repeat('x', {}) FROM generate_series(1, {})",
                                           32'700 / row_count - 11, row_count),
                               [&] { return ++stall_count > 0; }));
  }
  CHECK(stall_count == 0);
}

TEST_CASE("a gRPC listener with TLS accepts only client certificates signed by its CA") {
  const TestCertificates certificates;
  Database db;
  Service service(db, "publish: {Placed: '${TOPIC}'}");
  service.listen += fmt::format(", tls: {{cert_file: {0}.crt, key_file: {0}.key, ca_file: {1}}}",
                                certificates.GetPath("server"), certificates.GetPath("ca.crt"));
  const Sidecar sidecar(service);

  const auto can_publish = [&](const std::shared_ptr<grpc::ChannelCredentials>& credentials) {
    v1::PublishRequest request;
    AddEvent(request, "1");
    v1::PublishResponse response;
    return CallPublish(sidecar, request, response, credentials).ok();
  };
  const std::string ca_certificate = ReadFile(certificates.GetPath("ca.crt"));
  const auto load_credentials = [&](const std::string& name) {
    return grpc::SslCredentials({.pem_root_certs = ca_certificate,
                                 .pem_private_key = ReadFile(certificates.GetPath(name + ".key")),
                                 .pem_cert_chain = ReadFile(certificates.GetPath(name + ".crt"))});
  };
  CHECK_FALSE(can_publish(grpc::InsecureChannelCredentials()));
  CHECK_FALSE(can_publish(grpc::SslCredentials(
      {.pem_root_certs = ca_certificate, .pem_private_key = "", .pem_cert_chain = ""})));
  CHECK_FALSE(can_publish(load_credentials("untrusted")));
  CHECK(can_publish(load_credentials("client")));
  CHECK(db.QueryInt("SELECT count(*) FROM sidepost.outbox") == 1);
}

}  // namespace
}  // namespace sidepost::test
