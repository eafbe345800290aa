// All tuning, in the records that lie beside the code which they steer.
#pragma once

#include "audio/policy.h"
#include "pipeline/policy.h"
#include "stream/policy.h"
#include "transcript/policy.h"

namespace parakeet {

struct SchedulePolicy {
  int passes_per_batch = 2;          // The decoder steps through all of a batch's windows at once.
  int least_frames_per_window = 16;  // What an empty window counts for, so that a queue stays bounded.
  double clip_seconds = 30;          // A session with no more audio than this does not wait behind longer ones.
  double turn_seconds = 0.5;         // Of work for a longer one while others may be waiting, but at least a window.
  double piece_seconds = 1;  // Of a block that is pushed. Between pieces, other streams and Ctrl-C get their turn.
};

struct Policy : PipelinePolicy {
  MixPolicy mix;
  HotwordPolicy hotwords;
  StreamPolicy stream;
  SegmentPolicy segments;
  CuePolicy cues;
  SchedulePolicy schedule;
};

}  // namespace parakeet
