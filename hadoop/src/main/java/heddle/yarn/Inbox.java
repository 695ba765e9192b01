package heddle.yarn;

import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;

/** Where Hadoop's threads say what they have changed, after they have changed it. No call waits for the engine. */
public final class Inbox {
  /** The nodes whose next heartbeat may change something that no other call here would tell of. */
  final Set<NodeId> awaitedNodes = ConcurrentHashMap.newKeySet();

  private final Lock lock = new ReentrantLock();
  private final Condition filled = lock.newCondition();
  private final Condition rested = lock.newCondition();
  private Changes changes = new Changes();
  private boolean isResting;

  /** The node has come, gone, or changed its size, its label or any of its containers. */
  public void node(NodeId node) {
    note(all -> all.nodes.add(node));
  }

  public void heartbeat(NodeId node) {
    if (awaitedNodes.contains(node)) {
      node(node);
    }
  }

  /** The app has come, gone, or changed its attempt, queue, priority, asks or blacklist. */
  public void app(ApplicationId app) {
    note(all -> all.apps.add(app));
  }

  /** The container or reservation has ended. Its app is null if that has ended before. */
  public void container(RMContainer container, FiCaSchedulerApp app) {
    note(all -> all.ends.add(new Changes.End(container, app)));
  }

  /** Queues may have come, gone or changed size. */
  public void queues() {
    note(all -> all.queues = all.activations = true);
  }

  /** Apps may have been activated. */
  public void activations() {
    note(all -> all.activations = true);
  }

  private void note(Consumer<Changes> change) {
    lock.lock();
    try {
      change.accept(changes);
      isResting = false;
      filled.signal();
    } finally {
      lock.unlock();
    }
  }

  boolean isEmpty() {
    lock.lock();
    try {
      return changes.isEmpty();
    } finally {
      lock.unlock();
    }
  }

  /** The nodes that the next {@link #take} will give, so far. */
  List<NodeId> notedNodes() {
    lock.lock();
    try {
      return List.copyOf(changes.nodes);
    } finally {
      lock.unlock();
    }
  }

  Changes take() {
    lock.lock();
    try {
      Changes taken = changes;
      changes = new Changes();
      return taken;
    } finally {
      lock.unlock();
    }
  }

  /** Waits for a change, or for the time. {@code isDone} says that nothing more can be placed without a change. */
  void awaitChange(long nanos, boolean isDone) throws InterruptedException {
    lock.lockInterruptibly();
    try {
      isResting = isDone && changes.isEmpty();
      if (isResting) {
        rested.signalAll();
      }
      while (changes.isEmpty() && nanos > 0) {
        nanos = filled.awaitNanos(nanos);
      }
    } finally {
      lock.unlock();
    }
  }

  /** Waits until every change so far is answered, and nothing more can be placed. Says whether that was in time. */
  boolean awaitRest(Duration patience) throws InterruptedException {
    lock.lockInterruptibly();
    try {
      for (long nanos = patience.toNanos(); !isResting && nanos > 0; ) {
        nanos = rested.awaitNanos(nanos);
      }
      return isResting;
    } finally {
      lock.unlock();
    }
  }
}
