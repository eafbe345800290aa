#include "decode/decimal.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <locale>
#include <sstream>
#include <string>

namespace parakeet {
namespace {

// Each starts a run of ten digits, in Unicode 17.
constexpr char32_t kZeros[] = {
    0x30,    0x660,   0x6F0,   0x7C0,   0x966,   0x9E6,   0xA66,   0xAE6,   0xB66,   0xBE6,   0xC66,   0xCE6,   0xD66,
    0xDE6,   0xE50,   0xED0,   0xF20,   0x1040,  0x1090,  0x17E0,  0x1810,  0x1946,  0x19D0,  0x1A80,  0x1A90,  0x1B50,
    0x1BB0,  0x1C40,  0x1C50,  0xA620,  0xA8D0,  0xA900,  0xA9D0,  0xA9F0,  0xAA50,  0xABF0,  0xFF10,  0x104A0, 0x10D30,
    0x10D40, 0x11066, 0x110F0, 0x11136, 0x111D0, 0x112F0, 0x11450, 0x114D0, 0x11650, 0x116C0, 0x116D0, 0x116DA, 0x11730,
    0x118E0, 0x11950, 0x11BF0, 0x11C50, 0x11D50, 0x11DA0, 0x11DE0, 0x11F50, 0x16130, 0x16A60, 0x16AC0, 0x16B50, 0x16D70,
    0x1CCF0, 0x1D7CE, 0x1D7D8, 0x1D7E2, 0x1D7EC, 0x1D7F6, 0x1E140, 0x1E2F0, 0x1E4F0, 0x1E5F1, 0x1E950, 0x1FBF0};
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

int digit_value(char32_t character) {
  const char32_t* next = std::upper_bound(std::begin(kZeros), std::end(kZeros), character);
  return next != std::begin(kZeros) && character - next[-1] < 10 ? static_cast<int>(character - next[-1]) : -1;
}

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
