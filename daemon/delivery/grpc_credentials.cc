#include "delivery/grpc_credentials.h"

#include <cerrno>
#include <fstream>
#include <string>
#include <system_error>

#include "base/text.h"

namespace sidepost::delivery {
namespace {

Result<std::string> ReadPemFile(const std::string& path) {
  std::ifstream file(path);
  if (!file) {
    return MakeError(ErrorKind::kInvalid, "cannot read {}: {}", ToPrintable(path),
                     std::generic_category().message(errno));
  }
  std::string text;
  std::getline(file, text, '\0');
  if (!text.contains("-----BEGIN ")) {
    return MakeError(ErrorKind::kInvalid, "{} is not a PEM file", ToPrintable(path));
  }
  return text;
}

Result<grpc::SslCredentialsOptions> ReadTlsFiles(const config::TlsSettings& tls) {
  grpc::SslCredentialsOptions options;
  options.pem_root_certs = SP_TRY(ReadPemFile(tls.ca_file));
  options.pem_private_key = SP_TRY(ReadPemFile(tls.key_file));
  options.pem_cert_chain = SP_TRY(ReadPemFile(tls.cert_file));
  return options;
}

}  // namespace

Result<std::shared_ptr<grpc::ServerCredentials>> LoadServerCredentials(
    const std::optional<config::TlsSettings>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  const grpc::SslCredentialsOptions files = SP_TRY(ReadTlsFiles(*tls));
  grpc::SslServerCredentialsOptions options(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = files.pem_root_certs;
  options.pem_key_cert_pairs.push_back({files.pem_private_key, files.pem_cert_chain});
  return grpc::SslServerCredentials(options);
}

Result<std::shared_ptr<grpc::ChannelCredentials>> LoadChannelCredentials(
    const std::optional<config::TlsSettings>& tls) {
  if (!tls) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials(SP_TRY(ReadTlsFiles(*tls)));
}

}  // namespace sidepost::delivery
