#pragma once

#include <map>

#include "model/scope.h"

namespace parakeet {

// Two layers that tell each encoder frame the language.
class Prompt {
 public:
  static bool is_in(const GgufFile& file) { return (Scope(file) / "prompt_kernel.0").has_matrix(); }
  Prompt(const GgufFile& file, int width);

  // From locales, and from names such as "auto".
  const std::map<std::string, int>& indices() const { return indices_; }
  // Of one of those, or of the default for an empty key.
  int index_of(const std::string& key) const { return key.empty() ? default_index_ : indices_.at(key); }

  Value operator()(Ops& ops, int index, Value encoded) const {
    return ops.linear(contract_, ops.linear(expand_, ops.append_one_hot(encoded, index, count_), nullptr), nullptr);
  }

 private:
  int count_;
  Linear expand_;
  Linear contract_;
  std::map<std::string, int> indices_;
  int default_index_;
};

}  // namespace parakeet
