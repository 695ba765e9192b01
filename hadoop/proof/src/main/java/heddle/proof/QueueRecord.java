package heddle.proof;

import java.util.ArrayList;
import java.util.List;

/** What really happened in a queue. It owes nothing to the log, so a fault in reading that cannot hide. */
final class QueueRecord {
  final List<Long> startWaitsMs = new ArrayList<>();
  final List<Long> taskWaitsMs = new ArrayList<>();
  private double usedMbMs;
  private double peakUseMb;

  /** Times count from the first submission. */
  void use(long memoryMb, long fromMs, long toMs) {
    usedMbMs += (double) memoryMb * (toMs - fromMs);
    peakUseMb += memoryMb * Workload.PEAK.shareOf(fromMs, toMs);
  }

  Figures figures(long spanMs) {
    return new Figures(usedMbMs / spanMs, peakUseMb, p95(startWaitsMs), p95(taskWaitsMs));
  }

  private static long p95(List<Long> timesMs) {
    return timesMs.stream().sorted().skip((long) Math.ceil(0.95 * timesMs.size()) - 1).findFirst().orElseThrow();
  }
}
