#include "model/prompt.h"

#include "base/errors.h"

namespace parakeet {

Prompt::Prompt(const GgufFile& file, int width) : count_(file.integer("parakeet.prompt.num_prompts", 1, 4096)) {
  const int hidden = file.integer("parakeet.prompt.hidden", 1, kLargestDimension, 2 * width);
  expand_ = (Scope(file) / "prompt_kernel.0").linear(hidden, width + count_, {}, Activation::kRelu);
  contract_ = (Scope(file) / "prompt_kernel.2").linear(width, hidden);

  const std::vector<std::string> names = file.texts("parakeet.prompt.dictionary.keys");
  const std::vector<int> values = file.integers("parakeet.prompt.dictionary.values");
  if (names.size() != values.size()) throw ModelError("the prompt dictionary's keys and values differ in number");
  for (size_t entry = 0; entry < names.size(); ++entry) {
    if (values[entry] < 0 || values[entry] >= count_) throw ModelError("a prompt's index is outside 0 to ", count_ - 1);
    indices_[names[entry]] = values[entry];
  }
  const std::string usual = file.text("parakeet.prompt.default_lang", "auto");
  if (indices_.count(usual) == 0) throw ModelError("the prompt dictionary lacks its default, '", usual, "'");
  default_index_ = indices_.at(usual);
}

}  // namespace parakeet
