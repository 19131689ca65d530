// SASL, mutual TLS and OIDC against a real broker. No failure exposes a secret.

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <string>
#include <string_view>
#include <thread>
#include "support/credentials.h"
#include "support/numbered_events.h"
#include "support/proxy.h"
#include "support/servers.h"
#include "support/sidecar.h"
#include "support/subscriber.h"

namespace sidepost::test {
namespace {

// An OIDC token endpoint with one registered client. Its token is unsigned, which the broker
// accepts.
class OidcTokenServer {
 public:
  std::string url() const { return fmt::format("http://127.0.0.1:{}/token", listener_.port()); }

 private:
  static std::string BuildResponse(std::string_view request) {
    constexpr std::string_view kBasicCredentials = "c3ZjOnJpZ2h0LXNlY3JldA==";  // svc:right-secret
    constexpr std::string_view kToken =  // {"alg":"none"}.{"sub":"svc","exp":4102444800}.
        "eyJhbGciOiJub25lIn0.eyJzdWIiOiJzdmMiLCJleHAiOjQxMDI0NDQ4MDB9.";
    const bool is_authorized = request.contains(kBasicCredentials);
    const std::string body = is_authorized ? fmt::format(R"({{"access_token": "{}"}})", kToken)
                                           : R"({"error": "invalid_client"})";
    return fmt::format(
        "HTTP/1.1 {}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
        is_authorized ? "200 OK" : "401 Unauthorized", body.size(), body);
  }

  void ServeRequests(const std::stop_token& stop) const {
    while (!stop.stop_requested()) {
      pollfd poll_fd{.fd = listener_.fd(), .events = POLLIN, .revents = 0};
      if (poll(&poll_fd, 1, 50) != 1) continue;
      const int client = accept(listener_.fd(), nullptr, nullptr);
      std::string request;
      std::array<char, 4096> chunk{};
      for (ssize_t size = 0; !request.contains("grant_type") &&
                             (size = read(client, chunk.data(), chunk.size())) > 0;) {
        request.append(chunk.data(), static_cast<size_t>(size));
      }
      const std::string response = BuildResponse(request);
      send(client, response.data(), response.size(), MSG_NOSIGNAL);
      close(client);
    }
  }

  Listener listener_;
  std::jthread thread_{[this](const std::stop_token& stop) { ServeRequests(stop); }};
};

// A service that consumes its own topic, with one event waiting in its outbox.
struct SecuredKafkaFixture {
  SecuredKafkaFixture(const std::string& brokers, const std::string& properties) {
    service.brokers = brokers;
    service.kafka = "properties: {" + properties + "}";
    service.RunMigrate();
    PublishNumberedEvents(db, service.topic, 1, 1);
  }

  static void CheckEventIsDelivered(const Sidecar& sidecar) {
    CHECK(Subscriber(sidecar.grpc(), "h").ReceiveAndAck(1).at(0).payload == "1");
    CheckNoSecretIsExposed(sidecar);
  }

  Database db;
  Service service{db, "publish: {Counted: '${TOPIC}'}\nhandlers: {h: {topics: ['${TOPIC}']}}"};
};

Arguments BuildSecuredBrokerOptions(const TestCertificates& certificates) {
  const std::string jaas_template =
      "listener.name.sasl.{}.sasl.jaas.config=org.apache.kafka.common.security.{};";
  const auto build_jaas_option = [&](std::string_view mechanism, std::string_view text) {
    return fmt::format(fmt::runtime(jaas_template), mechanism, text);
  };
  return {"--listener",
          "SASL:SASL_SSL",
          "--listener",
          "MUTUAL:SSL",
          "--scram",
          "svc:right-secret",
          "ssl.keystore.type=PEM",
          "ssl.keystore.location=" + certificates.GetPath("server.pem"),
          "ssl.truststore.type=PEM",
          "ssl.truststore.location=" + certificates.GetPath("ca.crt"),
          "listener.name.mutual.ssl.client.auth=required",
          "sasl.enabled.mechanisms=SCRAM-SHA-512,PLAIN,OAUTHBEARER",
          build_jaas_option("scram-sha-512", "scram.ScramLoginModule required"),
          build_jaas_option("plain", R"(plain.PlainLoginModule required user_svc="right-secret")"),
          build_jaas_option("oauthbearer",
                            "oauthbearer.OAuthBearerLoginModule required "
                            R"(unsecuredLoginStringClaim_sub="broker")")};
}

// A single test covers all mechanisms, because starting a broker is slow.
TEST_CASE("each Kafka authentication mechanism works, and a failure is reported with its cause") {
  const TestCertificates certificates;
  const PrivateKafka broker(BuildSecuredBrokerOptions(certificates));
  const std::string sasl_brokers = broker.GetVariable("KAFKA_SASL");
  const std::string mtls_brokers = broker.GetVariable("KAFKA_MUTUAL");
  const std::string ca_property = "ssl.ca.location: " + certificates.GetPath("ca.crt");

  for (const char* mechanism : {"SCRAM-SHA-512", "PLAIN"}) {
    INFO(mechanism << " with a wrong password, which is then rotated");
    const SecuredKafkaFixture fixture(
        sasl_brokers,
        fmt::format("security.protocol: sasl_ssl, sasl.mechanism: {}, sasl.username: svc, "
                    "sasl.password: '${{file:{}}}', {}",
                    mechanism, certificates.WriteFile("password", "wrong-secret\n"), ca_property));
    const Sidecar sidecar(fixture.service);
    WaitForUnhealthyCause(sidecar, "SASL authentication error");
    certificates.WriteFile("password", "right-secret\n");
    SecuredKafkaFixture::CheckEventIsDelivered(sidecar);
  }

  const auto build_mtls_properties = [&](const std::string& identity, const std::string& ca) {
    return fmt::format(
        "security.protocol: ssl, ssl.certificate.location: {0}.crt, ssl.key.location: {0}.key, "
        "ssl.ca.location: {1}.crt",
        certificates.GetPath(identity), certificates.GetPath(ca));
  };
  {
    INFO("mutual TLS");
    const SecuredKafkaFixture fixture(mtls_brokers, build_mtls_properties("client", "ca"));
    SecuredKafkaFixture::CheckEventIsDelivered(Sidecar(fixture.service));
  }
  {
    INFO("a broker certificate that the client does not trust");
    const SecuredKafkaFixture fixture(mtls_brokers, build_mtls_properties("client", "untrusted"));
    WaitForUnhealthyCause(Sidecar(fixture.service), "certificate verify failed");
  }
  {
    INFO("a certificate that the broker does not trust, which is then replaced");
    const SecuredKafkaFixture fixture(mtls_brokers, build_mtls_properties("untrusted", "ca"));
    const Sidecar sidecar(fixture.service);
    WaitForUnhealthyCause(sidecar, "certificate");
    certificates.WriteFile("untrusted.crt", ReadFile(certificates.GetPath("client.crt")));
    certificates.WriteFile("untrusted.key", ReadFile(certificates.GetPath("client.key")));
    SecuredKafkaFixture::CheckEventIsDelivered(sidecar);
  }

  const OidcTokenServer issuer;
  const auto build_oidc_properties = [&](const std::string& secret) {
    return fmt::format(
        "security.protocol: sasl_ssl, sasl.mechanism: OAUTHBEARER, sasl.oauthbearer.method: oidc, "
        "sasl.oauthbearer.client.id: svc, sasl.oauthbearer.client.secret: {}, "
        "sasl.oauthbearer.token.endpoint.url: '{}', {}",
        secret, issuer.url(), ca_property);
  };
  {
    INFO("OIDC");
    const SecuredKafkaFixture fixture(sasl_brokers, build_oidc_properties("right-secret"));
    SecuredKafkaFixture::CheckEventIsDelivered(Sidecar(fixture.service));
  }
  {
    INFO("OIDC with a wrong client secret");
    const SecuredKafkaFixture fixture(sasl_brokers, build_oidc_properties("wrong-secret"));
    WaitForUnhealthyCause(Sidecar(fixture.service), "invalid_client");
  }
}

}  // namespace
}  // namespace sidepost::test
