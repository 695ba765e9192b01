package heddle.proof;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;

/** Asks for a fixed number of executors, runs its stages in turn on those that it has, and keeps them to the end. */
final class SparkJob implements Job {
  private static final Shape EXECUTOR = new Shape(1, 8192, 4);

  private record Task(ContainerId executor, long endMs, long durationMs) {}

  private final int executorsWanted;
  private final Deque<List<Long>> laterStages;
  private final Deque<Long> unstarted = new ArrayDeque<>();
  private final Set<ContainerId> executors = new LinkedHashSet<>();
  /** An executor is here once for each idle core. */
  private final Deque<ContainerId> idleCores = new ArrayDeque<>();
  private final PriorityQueue<Task> running = new PriorityQueue<>(Comparator.comparingLong(Task::endMs));

  SparkJob(int executorsWanted, List<List<Long>> stagesMs) {
    this.executorsWanted = executorsWanted;
    laterStages = new ArrayDeque<>(stagesMs);
  }

  @Override
  public String type() {
    return "SPARK";
  }

  @Override
  public double memoryMbMs() {
    return laterStages.stream().mapToDouble(Job::sum).sum() * EXECUTOR.memoryMb() / EXECUTOR.vcores();
  }

  @Override
  public Map<Shape, Integer> wanted() {
    return Map.of(EXECUTOR, isDone() ? 0 : executorsWanted - executors.size());
  }

  @Override
  public void start(Container container, long nowMs) {
    executors.add(container.getId());
    for (int core = 0; core < EXECUTOR.vcores(); core++) {
      idleCores.add(container.getId());
    }
    startTasks(nowMs);
  }

  @Override
  public void lose(ContainerId container) {
    executors.remove(container);
    idleCores.removeIf(container::equals);
    List<Task> lost = running.stream().filter(task -> task.executor.equals(container)).toList();
    running.removeAll(lost);
    lost.forEach(task -> unstarted.addFirst(task.durationMs));
  }

  @Override
  public List<ContainerId> advance(long nowMs) {
    while (!running.isEmpty() && running.peek().endMs <= nowMs) {
      Task ended = running.remove();
      idleCores.add(ended.executor);
      startTasks(ended.endMs);
    }
    startTasks(nowMs);
    List<ContainerId> exited = new ArrayList<>(isDone() ? executors : Set.of());
    exited.forEach(executors::remove);
    return exited;
  }

  @Override
  public boolean isDone() {
    return running.isEmpty() && unstarted.isEmpty() && laterStages.isEmpty();
  }

  private void startTasks(long atMs) {
    if (running.isEmpty() && unstarted.isEmpty() && !laterStages.isEmpty()) {
      unstarted.addAll(laterStages.remove());
    }
    while (!idleCores.isEmpty() && !unstarted.isEmpty()) {
      long durationMs = unstarted.remove();
      running.add(new Task(idleCores.remove(), atMs + durationMs, durationMs));
    }
  }
}
