// Tells a WAV's samples from what may come after them: chunks, tags, padding, or another WAV. Sizes in the header
// cannot, since a recorder that is killed or that writes to a pipe leaves them wrong.
#pragma once

#include "capi/lookahead.h"

namespace parakeet {

bool starts_wav(Lookahead& input, size_t offset = 0);

// Whether samples go on at the offset where the header says that they stop.
bool samples_continue(Lookahead& input, size_t offset);

// How many of the next `count` bytes come before another WAV. Tags end them too, if their size is unknown.
size_t sample_bytes(Lookahead& input, size_t count, bool is_size_known);

// Moves past chunks, tags and padding. `riff_end` is the position where the header says that the file ends.
void skip_metadata(Lookahead& input, uint64_t riff_end);

// Or to the end, if there is none.
void skip_to_next_wav(Lookahead& input);

}  // namespace parakeet
