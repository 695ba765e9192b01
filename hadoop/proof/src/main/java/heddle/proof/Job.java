package heddle.proof;

import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;

/** What a framework does with containers. Its master does the talking. */
interface Job {
  /** One kind of container. A job has one for each priority. */
  record Shape(int priority, int memoryMb, int vcores) {}

  /** YARN's application type. */
  String type();

  /** The work of its tasks, without any idle time. */
  double memoryMbMs();

  /** How many more containers of each shape it wants now. */
  Map<Shape, Integer> wanted();

  void start(Container container, long nowMs);

  /** Takes back the work of a container that the ResourceManager has ended. */
  void lose(ContainerId container);

  /** Works until now, and returns the containers that have exited. */
  List<ContainerId> advance(long nowMs);

  boolean isDone();

  static long sum(List<Long> timesMs) {
    return timesMs.stream().mapToLong(Long::longValue).sum();
  }
}
