#include "service/protocols/http/parser.hpp"

#include <limits>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

#include "drivers/base/text.hpp"

namespace powermeter::service {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using BeastText = boost::beast::string_view;

std::string to_string(BeastText text) {
  return {text.data(), text.size()};
}

template <bool IsRequest>
class BeastParser final : public HttpParser, private http::basic_parser<IsRequest> {
  using Base = http::basic_parser<IsRequest>;

 public:
  BeastParser() {
    Base::header_limit(largest_head_bytes);
    Base::body_limit(IsRequest ? largest_request_body_bytes : std::numeric_limits<std::uint64_t>::max());
  }

  void put(std::string& bytes) override {
    std::size_t used = 0;
    error_code error;
    while (!error && !is_done() && used < bytes.size()) {
      used += Base::put(boost::asio::const_buffer(&bytes[used], bytes.size() - used), error);
    }
    bytes.erase(0, used);
    // Beast sets no limit on the line that begins a chunk.
    if (error == http::error::need_more && bytes.size() > largest_head_bytes) error = http::error::header_limit;
    check(error);
    if (has_head()) message.keeps_alive = Base::keep_alive();
  }

  void put_end() override {
    error_code error = http::error::partial_message;
    if (has_head()) Base::put_eof(error);
    check(error);
  }

  [[nodiscard]] bool has_head() const override { return Base::is_header_done(); }
  [[nodiscard]] bool is_done() const override { return Base::is_done(); }

 private:
  static void check(const error_code& error) {
    if (!error || error == http::error::need_more) return;
    if (error == http::error::header_limit) throw HttpError(431, "the header is over the limit of 8 KiB");
    if (error == http::error::body_limit) throw HttpError(413, "the body is over the limit of 64 KiB");
    if (error == http::error::partial_message) throw HttpError(400, "the connection ended early");
    throw HttpError(400, "that is not HTTP: " + error.message());
  }

  void on_request_impl(http::verb /*verb*/, BeastText method, BeastText target, int version,
                       error_code& /*error*/) override {
    message.method = to_string(method);
    message.target = to_string(target);
    message.is_version_1_0 = version == 10;
  }

  void on_response_impl(int status, BeastText /*reason*/, int /*version*/, error_code& /*error*/) override {
    message.status = status;
  }

  void on_field_impl(http::field /*field*/, BeastText name, BeastText value, error_code& /*error*/) override {
    message.headers[to_lower(to_string(name))] = to_string(value);
  }

  std::size_t on_body_impl(BeastText piece, error_code& /*error*/) override {
    message.body.append(piece.data(), piece.size());
    return piece.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*remaining*/, BeastText piece, error_code& error) override {
    return on_body_impl(piece, error);
  }

  void on_header_impl(error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, BeastText /*extensions*/, error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}
};

const char* error_code_of(int status) {
  static const std::map<int, const char*> codes{
      {401, "unauthorized"}, {403, "forbidden"},         {404, "not_found"}, {405, "method_not_allowed"},
      {413, "too_large"},    {429, "too_many_requests"}, {431, "too_large"}, {503, "not_ready"}};
  return codes.contains(status) ? codes.at(status) : "bad_input";
}

}  // namespace

std::unique_ptr<HttpParser> HttpParser::for_request() {
  return std::make_unique<BeastParser<true>>();
}

std::unique_ptr<HttpParser> HttpParser::for_response() {
  return std::make_unique<BeastParser<false>>();
}

HttpError::HttpError(int http_status, const std::string& message, const char* code)
    : Error(message, code != nullptr ? code : error_code_of(http_status)), status(http_status) {}

std::string_view reason_phrase(int status) {
  const BeastText phrase = http::obsolete_reason(http::int_to_status(static_cast<unsigned>(status)));
  return {phrase.data(), phrase.size()};
}

}  // namespace powermeter::service
