package heddle.proof;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;

/** A container for each task. Reducers start before the last mappers end, and idle until they have. */
final class MapReduceJob implements Job {
  private static final double SLOW_START = 0.8;

  private record Task(Shape shape, long startMs, long durationMs) {}

  private final Shape mapper;
  private final Shape reducer;
  private final Map<Shape, Deque<Long>> unplaced;
  private final Map<ContainerId, Task> running = new LinkedHashMap<>();
  private final int mappers;
  private int mappersDone;
  private long lastMapperEndMs;

  MapReduceJob(int mapperMb, List<Long> mappersMs, int reducerMb, List<Long> reducersMs) {
    mapper = new Shape(20, mapperMb, 1);
    reducer = new Shape(10, reducerMb, 1);
    unplaced = Map.of(mapper, new ArrayDeque<>(mappersMs), reducer, new ArrayDeque<>(reducersMs));
    mappers = mappersMs.size();
  }

  @Override
  public String type() {
    return "MAPREDUCE";
  }

  @Override
  public double memoryMbMs() {
    return unplaced.entrySet().stream()
        .mapToDouble(own -> own.getKey().memoryMb() * Job.sum(List.copyOf(own.getValue())))
        .sum();
  }

  @Override
  public Map<Shape, Integer> wanted() {
    boolean mayReduce = unplaced.get(mapper).isEmpty() && mappersDone >= SLOW_START * mappers;
    return Map.of(mapper, unplaced.get(mapper).size(), reducer, mayReduce ? unplaced.get(reducer).size() : 0);
  }

  @Override
  public void start(Container container, long nowMs) {
    Shape shape = container.getPriority().getPriority() == mapper.priority() ? mapper : reducer;
    running.put(container.getId(), new Task(shape, nowMs, unplaced.get(shape).remove()));
  }

  @Override
  public void lose(ContainerId container) {
    Task task = running.remove(container);
    if (task != null) {
      unplaced.get(task.shape).addFirst(task.durationMs);
    }
  }

  @Override
  public List<ContainerId> advance(long nowMs) {
    List<ContainerId> ended = running.keySet().stream().filter(id -> endMs(running.get(id)) <= nowMs).toList();
    for (ContainerId id : ended) {
      if (running.remove(id).shape.equals(mapper)) {
        mappersDone++;
        lastMapperEndMs = nowMs;
      }
    }
    return ended;
  }

  @Override
  public boolean isDone() {
    return running.isEmpty() && unplaced.values().stream().allMatch(Deque::isEmpty);
  }

  private long endMs(Task task) {
    if (task.shape.equals(mapper)) {
      return task.startMs + task.durationMs;
    }
    return mappersDone < mappers ? Long.MAX_VALUE : Math.max(task.startMs, lastMapperEndMs) + task.durationMs;
  }
}
