// Numbers as people type them, in the digits of any script.
#pragma once

#include <optional>
#include <string_view>

namespace parakeet {

// Negative unless it is a decimal digit.
int digit_value(char32_t character);

// Takes what Python's float() does, and a decimal comma too, whatever the locale.
std::optional<double> parse_decimal(std::u32string_view text);

}  // namespace parakeet
