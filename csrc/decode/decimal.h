// Numbers as people type them, in the digits of any script.
#pragma once

#include <optional>
#include <string_view>

namespace parakeet {

// Takes what Python's float() does, and a decimal comma too, whatever the locale.
std::optional<double> parse_decimal(std::u32string_view text);

}  // namespace parakeet
