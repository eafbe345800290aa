// Hotwords among recognised words.
#pragma once

#include "pipeline/words.h"

namespace parakeet {

// Writes each hit as the user did. Words become one where the phrase has another number of them.
void respell(const Hotwords& hotwords, Words& words);

// How many of the last words may yet turn out to be part of a hit.
size_t words_in_open_match(const Hotwords& hotwords, const Words& words);

}  // namespace parakeet
