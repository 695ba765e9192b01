package heddle.proof;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * One app's waits as its master sees them, and as Heddle defines them: from the first ask at a priority to each of the
 * containers in that ask. A replacement for a lost container is not counted.
 */
final class TaskWaits {
  private static final class Ask {
    long sentMs;
    int unmet;
  }

  private final Map<Integer, Ask> asks = new HashMap<>();
  private final List<Long> waitsMs;

  TaskWaits(List<Long> waitsMs) {
    this.waitsMs = waitsMs;
  }

  void ask(int priority, int count, long nowMs) {
    Ask ask = new Ask();
    ask.sentMs = nowMs;
    ask.unmet = count;
    asks.putIfAbsent(priority, ask);
  }

  void grant(int priority, long nowMs) {
    Ask ask = asks.get(priority);
    if (ask.unmet > 0) {
      ask.unmet--;
      waitsMs.add(nowMs - ask.sentMs);
    }
  }

  /** Containers that never came were waited for until now. */
  void end(long nowMs) {
    asks.forEach((priority, ask) -> {
      while (ask.unmet > 0) {
        grant(priority, nowMs);
      }
    });
  }
}
