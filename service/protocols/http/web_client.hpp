#pragma once

#include <memory>
#include <string>

#include "drivers/base/wait.hpp"

namespace powermeter::service {

struct WebAnswer {
  long status = 0;
  std::string body;
  std::chrono::seconds retry_after{};
};

/// Asks other people's servers, over http or https. It loads libcurl when it is first made, so that a logger never has
/// that in its process. For one thread at a time.
class WebClient {
 public:
  /// `authorization` is that header's value, or empty. `patience` is for a server that is silent. Throws `Error`.
  WebClient(const std::string& authorization, std::string_view body_type, std::chrono::seconds patience);

  /// Throws `Error` if no answer comes, with the code "too_large" for one of over `most_bytes`, or `Interrupted`.
  WebAnswer post(const std::string& url, std::string_view body, std::size_t most_bytes, const Flag& stop);

 private:
  std::shared_ptr<void> headers_;
  std::shared_ptr<void> handle_;
};

}  // namespace powermeter::service
