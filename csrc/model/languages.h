// The languages that a model writes, and what people call them.
#pragma once

#include <string>
#include <vector>

#include "model/model.h"

namespace parakeet {

// The keys of the model's prompt that it was trained for, or else the codes of the alphabets that its vocabulary can
// spell.
std::vector<std::string> languages_of(const Model& model);

// One of those, from a code, a locale or a name in any case. Empty for "" and "auto". Throws OptionError.
std::string find_language(const Model& model, const std::string& spelling);

// The tokens with a letter outside a language's alphabet.
std::vector<int> foreign_tokens(const Model& model, const std::string& code);

}  // namespace parakeet
