#include "service/protocols/http/web_client.hpp"

#include <curl/curl.h>

#include <array>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/directory.hpp"
#include "drivers/base/loaded_library.hpp"

namespace powermeter::service {
namespace {

struct Curl {
  LoadedLibrary library{"libcurl.so.4", "libcurl4"};
  CURLcode started = library.find<decltype(&curl_global_init)>("curl_global_init")(CURL_GLOBAL_DEFAULT);
  decltype(&curl_easy_init) init = library.find<decltype(init)>("curl_easy_init");
  decltype(&curl_easy_setopt) set = library.find<decltype(set)>("curl_easy_setopt");
  decltype(&curl_easy_perform) perform = library.find<decltype(perform)>("curl_easy_perform");
  decltype(&curl_easy_getinfo) get = library.find<decltype(get)>("curl_easy_getinfo");
  decltype(&curl_easy_cleanup) clean_up = library.find<decltype(clean_up)>("curl_easy_cleanup");
  decltype(&curl_slist_append) append = library.find<decltype(append)>("curl_slist_append");
  decltype(&curl_slist_free_all) free_list = library.find<decltype(free_list)>("curl_slist_free_all");
};

const Curl& curl() {
  static const Curl loaded;
  return loaded;
}

struct Transfer {
  const Flag& stop;
  std::size_t most_bytes;
  WebAnswer answer{};
};

std::size_t keep_piece(const char* bytes, std::size_t /*one*/, std::size_t size, void* transfer) {
  Transfer& to = *static_cast<Transfer*>(transfer);
  return to.answer.body.append(bytes, size).size() <= to.most_bytes ? size : 0;
}

int is_stopped(void* transfer, curl_off_t /*expected*/, curl_off_t /*received*/, curl_off_t /*to_send*/,
               curl_off_t /*sent*/) {
  return static_cast<Transfer*>(transfer)->stop.raised() ? 1 : 0;
}

}  // namespace

WebClient::WebClient(const std::string& authorization, std::string_view body_type, std::chrono::seconds patience)
    : handle_(curl().init(), curl().clean_up) {
  if (!handle_) throw Error("libcurl cannot start");
  curl_slist* headers = curl().append(nullptr, fmt::format("Content-Type: {}", body_type).c_str());
  headers = curl().append(headers, "Expect:");
  if (!authorization.empty()) headers = curl().append(headers, ("Authorization: " + authorization).c_str());
  headers_ = std::shared_ptr<curl_slist>(headers, curl().free_list);

  const auto set = [this](CURLoption option, auto value) { curl().set(handle_.get(), option, value); };
  set(CURLOPT_HTTPHEADER, headers);
  set(CURLOPT_USERAGENT, "powermeter/" POWERMETER_VERSION);
  set(CURLOPT_NOSIGNAL, 1L);
  // A proxy that the shell names for the web must not get the site's token.
  set(CURLOPT_PROXY, "");
  set(CURLOPT_ACCEPT_ENCODING, "");
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(patience.count()));
  set(CURLOPT_WRITEFUNCTION, keep_piece);
  set(CURLOPT_XFERINFOFUNCTION, is_stopped);
  set(CURLOPT_NOPROGRESS, 0L);
  if (const std::string authorities = environment_variable("SSL_CERT_FILE"); !authorities.empty())
    set(CURLOPT_CAINFO, authorities.c_str());
}

WebAnswer WebClient::post(const std::string& url, std::string_view body, std::size_t most_bytes, const Flag& stop) {
  Transfer transfer{stop, most_bytes};
  std::array<char, CURL_ERROR_SIZE> reason{};
  const auto set = [this](CURLoption option, auto value) { curl().set(handle_.get(), option, value); };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  set(CURLOPT_POSTFIELDS, body.data());
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_XFERINFODATA, &transfer);
  set(CURLOPT_ERRORBUFFER, reason.data());
  const CURLcode result = curl().perform(handle_.get());
  set(CURLOPT_ERRORBUFFER, nullptr);
  if (result == CURLE_ABORTED_BY_CALLBACK) throw Interrupted{};

  curl_off_t retry_after = 0;
  curl().get(handle_.get(), CURLINFO_RESPONSE_CODE, &transfer.answer.status);
  curl().get(handle_.get(), CURLINFO_RETRY_AFTER, &retry_after);
  transfer.answer.retry_after = std::chrono::seconds(retry_after);
  // A server may refuse, and hang up before it has taken the whole body.
  if (result == CURLE_OK || transfer.answer.status >= 400) return std::move(transfer.answer);
  if (result == CURLE_WRITE_ERROR) throw Error("its answer is too long", "too_large");
  const bool is_untrusted = result == CURLE_PEER_FAILED_VERIFICATION;
  throw Error(fmt::format("{}{}", reason.data(),
                          is_untrusted ? "; $SSL_CERT_FILE names the certificate of a site's own authority" : ""));
}

}  // namespace powermeter::service
