// Reads each input as a WAV file, and resamples it.
#include <cstdlib>
#include <sstream>

#include "base/errors.h"
#include "capi/wav_reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace parakeet;
  constexpr int kRate = 16000;
  std::istringstream file(std::string(data, data + size));
  try {
    WavReader reader(file);
    do {
      AudioConverter converter(select_kernels(), kRate);
      int64_t read = 0;
      int64_t produced = 0;
      int64_t rate = kRate;
      for (AudioBlock block = reader.read(); block.frames > 0; block = reader.read()) {
        if (size % 32 != 0) block.rate = kRate;  // Making the filters would take nearly all the time.
        converter.check(block);
        rate = block.rate;
        read += block.frames;
        produced += converter.convert(block).count;
      }
      produced += converter.finish().count;
      const bool keeps_duration = produced == (2 * read * kRate + rate) / (2 * rate);
      if (read > static_cast<int64_t>(size) || !keeps_duration) std::abort();
    } while (reader.next_part());
  } catch (const AudioError&) {  // NOLINT(bugprone-empty-catch): a refusal is right.
  }
  return 0;
}
