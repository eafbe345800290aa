#include "ops/ggml_log.h"

#include <ggml.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace parakeet {
namespace {

thread_local std::string* captured = nullptr;

void log_error(ggml_log_level level, const char* text, void* /*context*/) {
  if (level != GGML_LOG_LEVEL_ERROR) return;
  if (captured) {
    *captured += text;
  } else {
    std::fputs(text, stderr);
  }
}

void log_abort(const char* message) { std::fprintf(stderr, "%s%s\n", captured ? captured->c_str() : "", message); }

}  // namespace

void route_ggml_log() {
  [[maybe_unused]] static const bool is_routed = [] {
    ggml_log_set(log_error, nullptr);
    ggml_set_abort_callback(log_abort);
    return true;
  }();
}

GgmlErrorCapture::GgmlErrorCapture() : outer_(std::exchange(captured, &lines_)) { route_ggml_log(); }

GgmlErrorCapture::~GgmlErrorCapture() { captured = outer_; }

std::string GgmlErrorCapture::text() const {
  std::string line = lines_.substr(0, lines_.find_last_not_of('\n') + 1);
  std::replace(line.begin(), line.end(), '\n', ' ');
  return line;
}

}  // namespace parakeet
