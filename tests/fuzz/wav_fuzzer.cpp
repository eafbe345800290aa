// Reads each input as a WAV file, and resamples it.
#include <cstdlib>
#include <sstream>

#include "base/errors.h"
#include "capi/resampler.h"
#include "capi/wav_reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace parakeet;
  constexpr int kRate = 16000;
  std::istringstream file(std::string(data, data + size));
  try {
    WavReader reader(file);
    do {
      // Making the filters would take nearly all the time.
      const int64_t rate = size % 32 == 0 ? reader.rate() : kRate;
      Resampler resampler(rate, kRate);
      int64_t read = 0;
      int64_t produced = 0;
      for (Clip block = reader.read();; block = reader.read()) {
        read += block.count;
        produced += resampler.convert(block).count;
        if (block.count == 0) break;
      }
      const bool keeps_duration = produced == (read * kRate + rate - 1) / rate;
      if (read > static_cast<int64_t>(size) || !keeps_duration) std::abort();
    } while (reader.next_part());
  } catch (const AudioError&) {  // NOLINT(bugprone-empty-catch): a refusal is right.
  }
  return 0;
}
