#include "config/network_sections.h"

#include "config/file.h"
#include "config/values.h"

namespace sidepost::config {
namespace {

std::optional<TlsSettings> ReadTls(const Field& section) {
  if (!section.is_present()) return std::nullopt;
  section.RejectUnknownKeys({"cert_file", "key_file", "ca_file"});
  const auto parse_pem_path = [&](std::string_view text) -> Result<std::string> {
    if (text.contains("-----BEGIN")) {
      return MakeError(ErrorKind::kInvalid, "takes the path of a PEM file, not its content");
    }
    const std::filesystem::path path = section.directory() / text;
    if (SP_TRY(ReadFile(path)).contains("-----BEGIN")) return path.string();
    return MakeError(ErrorKind::kInvalid, "{} is not a PEM file", ToPrintable(path.native()));
  };
  TlsSettings tls;
  section["cert_file"].RequireValue("/etc/tls/tls.crt").Read(tls.cert_file, parse_pem_path);
  section["key_file"].RequireValue("/etc/tls/tls.key").Read(tls.key_file, parse_pem_path);
  section["ca_file"].RequireValue("/etc/tls/ca.crt").Read(tls.ca_file, parse_pem_path);
  return tls;
}

// True if a listener on `first` would prevent binding `second`, or would accept its connections.
bool IsAddressConflict(const Address& first, const Address& second) {
  if (!first.unix_path.empty() || !second.unix_path.empty()) return first == second;
  const auto is_wildcard = [](const Address& address) {
    return address.host == "0.0.0.0" || address.host == "::";
  };
  const auto resolve_host = [](const Address& address) {
    return address.host == "localhost" ? "127.0.0.1" : address.host;
  };
  return first.port != 0 && first.port == second.port &&
         (resolve_host(first) == resolve_host(second) || is_wildcard(first) || is_wildcard(second));
}

void RejectAddressConflict(const Field& field, const Address& address, std::string_view other_key,
                           const Address& other) {
  if (IsAddressConflict(address, other)) {
    field.AddError(fmt::format("{} conflicts with listen.{} ({}); choose another address",
                               address.ToString(), other_key, other.ToString()));
  }
}

void RequireTlsUnlessLocal(const Field& field, const Address& address, bool has_tls,
                           std::string_view tls_key) {
  if (address.IsLocal() || has_tls) return;
  field.AddError(
      fmt::format("{} is not a loopback address, so it requires TLS with client authentication; "
                  "add {} with cert_file, "
                  "key_file and ca_file, or use 127.0.0.1 or unix:/path",
                  address.ToString(), tls_key));
}

}  // namespace

ListenSettings ReadListenSection(const Field& section) {
  section.RejectUnknownKeys({"grpc", "http", "admin", "tls"});
  const Field grpc = section["grpc"];
  const Field http = section["http"];
  const Field admin = section["admin"];
  ListenSettings listen;
  grpc.Read(listen.grpc, Address::Parse);
  http.Read(listen.http, Address::Parse);
  if (admin.ToText() != "") admin.Read(listen.admin, Address::Parse);
  listen.tls = ReadTls(section["tls"]);

  if (!listen.http.unix_path.empty()) http.AddError("must be host:port, so that probes reach it");
  RequireTlsUnlessLocal(grpc, listen.grpc, listen.tls.has_value(), "listen.tls");
  if (http.is_present()) {
    RejectAddressConflict(http, listen.http, "grpc", listen.grpc);
  } else {
    RejectAddressConflict(grpc, listen.grpc, "http", listen.http);
  }
  if (listen.admin) {
    RequireTlsUnlessLocal(admin, *listen.admin, listen.tls.has_value(), "listen.tls");
    RejectAddressConflict(admin, *listen.admin, "grpc", listen.grpc);
    RejectAddressConflict(admin, *listen.admin, "http", listen.http);
  }
  return listen;
}

void ReadCallback(const Field& section, const ListenSettings& listen, HandlerSettings& handler) {
  const Field callback = section["callback"];
  const Field tls = section["callback_tls"];
  const Field concurrency = section["concurrency"];
  if (!callback.is_present()) {
    if (tls.is_present())
      tls.AddError("applies only with callback; add callback, or remove callback_tls");
    if (concurrency.is_present()) {
      concurrency.AddError("applies only with callback; a subscriber sets max_in_flight itself");
    }
    return;
  }
  callback.Read(handler.callback, Address::Parse);
  handler.callback_tls = ReadTls(tls);
  concurrency.Read(handler.concurrency, MakeIntegerParser(1, 10'000));
  if (!handler.callback) return;

  const Address& address = *handler.callback;
  if (address.unix_path.empty() && address.port == 0) {
    callback.AddError("needs the port that the application listens on, not 0");
  }
  RequireTlsUnlessLocal(callback, address, tls.is_present(), "callback_tls");
  if (!address.IsLocal()) return;
  RejectAddressConflict(callback, address, "grpc", listen.grpc);
  RejectAddressConflict(callback, address, "http", listen.http);
  if (listen.admin) RejectAddressConflict(callback, address, "admin", *listen.admin);
}

}  // namespace sidepost::config
