#include "decode/decimal.h"

#include <limits>
#include <locale>
#include <sstream>
#include <string>

#include "base/unicode.h"

namespace parakeet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// In lower case, without the underscores that group digits, and with '?' for what is not ASCII.
std::string as_ascii(std::u32string_view text) {
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    const char32_t character = text[at];
    const bool is_inner = at > 0 && at + 1 < text.size();
    if (character == '_' && is_inner && digit_value(text[at - 1]) >= 0 && digit_value(text[at + 1]) >= 0) continue;
    if (const int digit = digit_value(character); digit >= 0) {
      result += static_cast<char>('0' + digit);
    } else if (character >= 'A' && character <= 'Z') {
      result += static_cast<char>(character | 32);
    } else {
      result += character == ',' ? '.' : character < 0x80 ? static_cast<char>(character) : '?';
    }
  }
  return result;
}

std::string_view without_sign(std::string_view text) { return text.substr(text.find_first_of("+-") == 0 ? 1 : 0); }

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_unsigned_decimal(std::string_view text) {
  const size_t exponent = text.find('e');
  std::string mantissa(text.substr(0, exponent));
  if (const size_t point = mantissa.find('.'); point != std::string::npos) mantissa.erase(point, 1);
  return is_digits(mantissa) &&
         (exponent == std::string_view::npos || is_digits(without_sign(text.substr(exponent + 1))));
}

}  // namespace

std::optional<double> parse_decimal(std::u32string_view text) {
  const std::string ascii = as_ascii(text), magnitude(without_sign(ascii));
  if (magnitude == "nan") return std::numeric_limits<double>::quiet_NaN();
  double value = kInfinity;
  if (magnitude != "inf" && magnitude != "infinity") {
    if (!is_unsigned_decimal(magnitude)) return std::nullopt;
    std::istringstream stream(magnitude);
    stream.imbue(std::locale::classic());
    if (!(stream >> value) && value > 1) value = kInfinity;  // It overflowed.
  }
  return ascii[0] == '-' ? -value : value;
}

}  // namespace parakeet
