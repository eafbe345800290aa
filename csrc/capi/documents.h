// parakeet.cpp's JSON documents.
#pragma once

#include "transcript/result.h"

namespace parakeet {

std::string transcript_json(const Model& model, const Result& whole);
std::string transcripts_json(const Model& model, const std::vector<Result>& wholes);
// `text` is the update's, as it is to be appended.
std::string update_json(const Model& model, const std::string& text, const Result& update);

// PARAKEET_EVENT_EOU and PARAKEET_EVENT_EOB.
int event_bits(const Result& update);

}  // namespace parakeet
