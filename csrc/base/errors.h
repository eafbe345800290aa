// What the engine throws, besides std::bad_alloc.
#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

namespace parakeet {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());  // The host program's might put commas into numbers.
  (text << ... << parts);
  return text.str();
}

class Error : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Error(const Parts&... parts) : std::runtime_error(concat(parts...)) {}
};

// A model file that is unreadable, damaged, foreign or of an unsupported kind.
class ModelError : public Error {
  using Error::Error;
};

class AudioError : public Error {
  using Error::Error;
};

// A setting that is out of range, or that this model, build or machine cannot honour.
class OptionError : public Error {
  using Error::Error;
};

// A text file that cannot be used. The message names the line, and the caller adds the file.
class TextError : public Error {
  using Error::Error;
};

class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

}  // namespace parakeet
