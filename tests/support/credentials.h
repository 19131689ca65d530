// Certificates for the TLS and authentication tests, and checks that no secret is exposed.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>
#include <string_view>
#include "support/sidecar.h"

namespace sidepost::test {

// The suffix of every password in the security tests.
inline constexpr std::string_view kSecretSuffix = "-secret";

// `server` and `client` are signed by `ca`; `untrusted` is self-signed. Each has a .crt and a
// .key file.
class TestCertificates {
 public:
  TestCertificates() {
    IssueCertificate("ca", {});
    IssueCertificate("untrusted", {});
    for (const char* name : {"server", "client"}) {
      IssueCertificate(name,
                       {"-CA", GetPath("ca.crt"), "-CAkey", GetPath("ca.key"), "-addext",
                        "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:false"});
    }
    directory_.WriteFile("server.pem",
                         ReadFile(GetPath("server.key")) + ReadFile(GetPath("server.crt")));
  }

  std::string GetPath(const std::string& name) const { return directory_.path() + "/" + name; }
  std::string WriteFile(const std::string& name, const std::string& content) const {
    return directory_.WriteFile(name, content);
  }

 private:
  void IssueCertificate(const std::string& name, const Arguments& extra_arguments) const {
    Arguments command{"openssl",  "req",
                      "-x509",    "-noenc",
                      "-newkey",  "ec",
                      "-pkeyopt", "ec_paramgen_curve:P-256",
                      "-subj",    "/CN=" + name,
                      "-keyout",  GetPath(name + ".key"),
                      "-out",     GetPath(name + ".crt")};
    command.insert(command.end(), extra_arguments.begin(), extra_arguments.end());
    RunProcessOrThrow(command);
  }

  TempDirectory directory_;
};

inline void CheckNoSecretIsExposed(const Sidecar& sidecar) {
  for (const std::string& output :
       {sidecar.ReadLog(), sidecar.HttpGet("/health").body, sidecar.HttpGet("/metrics").body}) {
    CHECK_THAT(output, !Catch::Matchers::ContainsSubstring(std::string(kSecretSuffix)));
  }
}

inline void WaitForUnhealthyCause(const Sidecar& sidecar, const std::string& cause) {
  sidecar.WaitForHealthText(cause);
  CHECK(sidecar.HttpGet("/health").status == 503);
  CHECK_THAT(sidecar.ReadLog(), Catch::Matchers::ContainsSubstring(cause));
  CheckNoSecretIsExposed(sidecar);
}

}  // namespace sidepost::test
