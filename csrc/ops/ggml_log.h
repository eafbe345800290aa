// ggml gives the cause of a failure only through its log. Its errors go to stderr, and its other messages nowhere.
#pragma once

#include <string>

namespace parakeet {

// Must come before any call of ggml that can log.
void route_ggml_log();

// Holds back this thread's errors from stderr, for a caller that reports the failure itself. If ggml aborts, they are
// written after all.
class GgmlErrorCapture {
 public:
  GgmlErrorCapture();
  ~GgmlErrorCapture();
  GgmlErrorCapture(const GgmlErrorCapture&) = delete;
  GgmlErrorCapture& operator=(const GgmlErrorCapture&) = delete;

  // On one line.
  std::string text() const;

 private:
  std::string lines_;
  std::string* outer_;
};

}  // namespace parakeet
