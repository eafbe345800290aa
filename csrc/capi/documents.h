// parakeet.cpp's JSON documents.
#pragma once

#include "stream/stream.h"

namespace parakeet {

std::string transcript_json(const Model& model, const Words& words);
// `text` is that of the update's words, as it is to be appended.
std::string update_json(const Model& model, const std::string& text, const Update& update);

// PARAKEET_EVENT_EOU and PARAKEET_EVENT_EOB.
int event_bits(const Update& update);

// Samples as seconds, with a full stop whatever the host program's locale.
std::string seconds_text(const Model& model, int64_t samples, int decimals);
std::string decimal_text(double value, int decimals);

}  // namespace parakeet
