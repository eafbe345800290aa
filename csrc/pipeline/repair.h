// The model sometimes skips whole sentences that it recognises on their own. This finds them and hears them again.
#pragma once

#include <functional>

#include "pipeline/windows.h"
#include "pipeline/words.h"

namespace parakeet {

using Hear = std::function<std::vector<Words>(const std::vector<Window>&)>;

// The words of each window: those from `hear`, and those that it finds when given only a gap between them.
std::vector<Words> hear_with_repairs(const Engine& engine, const WindowRules& rules, const std::vector<Window>& windows,
                                     const Hear& hear);

}  // namespace parakeet
