#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <chrono>
#include <string>

#include "base/result.h"
#include "kafka/admin.h"
#include "kafka/settings.h"

namespace sidepost::kafka {
namespace {

TEST_CASE("the value of each secret Kafka property is redacted from librdkafka's errors") {
  const std::string secret_property =
      GENERATE("sasl.password", "sasl.oauthbearer.config", "sasl.oauthbearer.client.secret",
               "sasl.oauthbearer.client.credentials.client.secret",
               "sasl.oauthbearer.assertion.private.key.passphrase",
               "sasl.oauthbearer.assertion.private.key.pem", "ssl.key.password", "ssl.key.pem",
               "ssl.keystore.password");
  CAPTURE(secret_property);
  // librdkafka's error quotes the invalid value of compression.codec, which equals the secret.
  const auto read_properties = [&]() -> Result<Properties> {
    return Properties{{secret_property, "s3cr3t"}, {"compression.codec", "s3cr3t"}};
  };

  const auto admin =
      Admin::Open({.brokers = "", .client_id = "test", .read_properties = read_properties},
                  std::chrono::seconds(1));

  REQUIRE_FALSE(admin.has_value());
  CHECK_THAT(admin.error().message, Catch::Matchers::ContainsSubstring("[redacted]") &&
                                        !Catch::Matchers::ContainsSubstring("s3cr3t"));
}

}  // namespace
}  // namespace sidepost::kafka
