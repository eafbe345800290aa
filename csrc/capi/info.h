#pragma once

#include "session/engine.h"

namespace parakeet {

// Describes a model as parakeet.cpp's `info` does.
void print_info(const Engine& engine, const std::string& path);

}  // namespace parakeet
